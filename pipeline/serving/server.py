"""Listening."""

import logging
import socket
from pathlib import Path

import uvicorn

from pipeline.errors import UserError
from pipeline.project import layout
from pipeline.serving.app import create_app
from pipeline.serving.follower import Follower, Load
from pipeline.serving.service import Service

log = logging.getLogger(__name__)

GRACE_SECONDS = 5  # for requests under way, once it is told to stop


def serve_forever(
    model: str, load: Load, host: str, port: int, api_key: str | None, origins: list[str]
) -> None:
    follower = Follower(model, load) if layout.is_address(model) else None
    translator = follower.translator if follower else load(Path(model))
    if api_key == "":
        raise UserError("The API key is empty. Give one, or leave --api-key out.")
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise UserError(f"Cannot listen on {shown}:{port}: {error.strerror}. Try --port.") from None
    if not api_key and host not in ("127.0.0.1", "::1", "localhost"):
        log.warning("Anyone who can reach this port can use the model. Consider --api-key.")
    service, origins = (
        Service(translator._model, translator._beam),
        [o.rstrip("/") for o in origins],
    )
    direction = translator.source, translator.target
    app = create_app(service, *direction, api_key, origins, translator._memory)
    del translator  # so that it is freed once it is replaced
    if follower:
        follower.start(service)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=GRACE_SECONDS
    )
    print(f"http://{shown}:{port}", flush=True)
    uvicorn.Server(config).run([listener])
