"""Translated files, kept in memory until their clients fetch them."""

from secrets import token_urlsafe
from urllib.parse import quote

from cachetools import TTLCache
from starlette.exceptions import HTTPException
from starlette.responses import Response

KEPT_SECONDS = 1800
KEPT_BYTES = 200_000_000
NO_LONGER_KEPT = (
    f"The server no longer has this translation. It keeps one for {KEPT_SECONDS // 60} minutes, "
    "or until it restarts. Translate the file again."
)


class Downloads:
    def __init__(self) -> None:
        self._files: TTLCache[str, tuple[str, bytes]] = TTLCache(
            KEPT_BYTES, KEPT_SECONDS, getsizeof=lambda file: len(file[1])
        )

    def keep(self, name: str, content: bytes) -> str:
        """Returns a token that nobody can guess."""
        token = token_urlsafe()
        self._files[token] = name, content
        return token

    def has(self, token: str) -> bool:
        return token in self._files

    def fetch(self, token: str) -> Response:
        file = self._files.get(token)
        if file is None:
            raise HTTPException(404, NO_LONGER_KEPT)
        name, content = file
        # It is never shown in place, or an uploaded page would run as this server's own.
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(content, headers=headers, media_type="application/octet-stream")
