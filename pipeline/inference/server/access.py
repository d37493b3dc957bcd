"""Who may use a server: its keys, and the host names that it answers to."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from secrets import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from pipeline.errors import UserError
from pipeline.inference.server.refusals import refusal


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # the address that the server listens on
    api_key: str | None = None
    reviewer_key: str | None = None  # allows corrections, which change what others get
    is_open: bool = False  # whether other machines may call it without a key
    host_names: Sequence[str] = ()  # the names that it answers to besides this machine's own
    origins: Sequence[str] = ()  # the origins of the web pages that may call it

    def __post_init__(self) -> None:
        if self.api_key == "" or self.reviewer_key == "":
            raise UserError(
                "A key is empty. Give one, or unset NMTFLOW_API_KEY and NMTFLOW_REVIEWER_KEY."
            )
        if self.reviewer_key and self.reviewer_key == self.api_key:
            raise UserError("The reviewers' key must differ from the key that every client holds.")
        if not (self.api_key or self.is_open or is_loopback(self.host)):
            raise UserError(
                f"On {self.host}, anyone who can reach the port could use the model and its "
                "memory. Set NMTFLOW_API_KEY, or add --open if you mean that."
            )

    @property
    def knows_its_clients(self) -> bool:
        """Whether every client holds the key, or else is a program on this machine."""
        is_local = is_loopback(self.host) and not self.host_names and not self.origins
        return bool(self.api_key) or is_local

    def require_known_clients(self, feature: str) -> None:
        if not self.knows_its_clients:
            raise HTTPException(403, f"{feature} need a server with a key. Set NMTFLOW_API_KEY.")

    def require_client(self, key: str, how_to_send: str = "api_key") -> None:
        if not self.api_key:
            return
        if not _is_same(key, self.api_key) and not _is_same(key, self.reviewer_key):
            raise HTTPException(
                403, "Invalid API key." if key else f"Send this server's {how_to_send}."
            )

    def require_reviewer(self, key: str) -> None:
        if not self.reviewer_key:
            raise HTTPException(403, "Corrections need a server with --reviewer-key.")
        if not _is_same(key, self.reviewer_key):
            raise HTTPException(403, "A correction needs the reviewers' key as its api_key.")

    def answers_to(self, host_header: str) -> bool:
        """Any web page can point a name of its own at 127.0.0.1, and then read the answers."""
        if not self.host_names and not is_loopback(self.host):
            return True
        try:
            name = urlsplit(f"//{host_header}").hostname or "localhost"
        except ValueError:
            return False
        allowed_names = [allowed.lower() for allowed in self.host_names]
        return is_loopback(name) or name in allowed_names


class HostCheck:
    """Middleware that refuses a request for a host name that the server does not answer to."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            host_header = Headers(scope=scope).get("host", "")
            if not self._access.answers_to(host_header):
                reason = "This server does not answer to that host name. It needs --allow-host."
                await refusal(scope["path"], reason, 403)(scope, receive, send)
                return
        await self._app(scope, receive, send)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_same(given: str, key: str | None) -> bool:
    """Compares in constant time, so that the time of a refusal tells nothing of the key."""
    return key is not None and compare_digest(given.encode(errors="replace"), key.encode())
