"""Translated files, kept in memory until their clients fetch them."""

import time
from secrets import token_urlsafe
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

KEPT_SECONDS = 1800
KEPT_BYTES = 200_000_000


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, tuple[float, str, bytes]] = {}

    def keep(self, name: str, content: bytes) -> str:
        """Returns a name that nobody can guess."""
        self._files[token := token_urlsafe()] = time.monotonic(), name, content
        self._forget_old()
        return token

    def fetch(self, token: str) -> Response:
        self._forget_old()
        if token not in self._files:
            raise HTTPException(404, f"A translated file is kept for {KEPT_SECONDS // 60} minutes.")
        _, name, content = self._files[token]
        # Never shown in place: an uploaded page would run as this server's own.
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(content, headers=headers, media_type="application/octet-stream")

    def _forget_old(self) -> None:
        size = 0
        for token, (made, _, content) in reversed(list(self._files.items())):
            if (size := size + len(content)) > KEPT_BYTES or time.monotonic() > made + KEPT_SECONDS:
                del self._files[token]
