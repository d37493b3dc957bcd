"""Loading the models, and listening."""

import logging
import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import uvicorn

from pipeline.errors import UserError
from pipeline.inference.addresses import is_address, model_folder
from pipeline.inference.manifest import ModelInfo
from pipeline.inference.server.access import Access
from pipeline.inference.server.app import create_app
from pipeline.inference.server.client_glossaries import GlossaryStore
from pipeline.inference.server.served_models import (
    FollowedModel,
    ServedModel,
    TranslationOptions,
    open_translators,
)
from pipeline.inference.server.service import Service
from pipeline.text.directions import Direction

log = logging.getLogger(__name__)

GRACE_SECONDS = 5  # for requests under way, once the server is told to stop


def start_service(names: Sequence[str], options: TranslationOptions) -> Service:
    owners = _owner_of_each_direction(names)
    options_by_direction = options.for_each(list(owners))
    models: list[ServedModel] = []
    for name in dict.fromkeys(owners.values()):
        own = {d: options_by_direction[d] for d, owner in owners.items() if owner == name}
        if is_address(name):
            models.append(FollowedModel(name, partial(open_translators, options=own)))
        else:
            models.append(ServedModel(open_translators(Path(name), own)))
    return Service(models)


def _owner_of_each_direction(names: Sequence[str]) -> dict[Direction, str]:
    owners: dict[Direction, str] = {}
    for name in names:
        for direction in ModelInfo.load(model_folder(name)).directions:
            owner = owners.setdefault(direction, name)
            if owner != name:
                log.warning("%s serves %s, since it was named before %s.", owner, direction, name)
    return owners


def serve_forever(service: Service, access: Access, glossaries: GlossaryStore, port: int) -> None:
    is_ipv6 = ":" in access.host
    address = f"[{access.host}]:{port}" if is_ipv6 else f"{access.host}:{port}"
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((access.host, port), family=family, backlog=1024)
    except OSError as error:
        raise UserError(f"Cannot listen on {address}: {error.strerror}. Try --port.") from None
    config = uvicorn.Config(
        create_app(service, access, glossaries),
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    print(f"http://{address}", flush=True)
    uvicorn.Server(config).run([listener])
