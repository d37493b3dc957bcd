"""Says why a request is refused, in the form that the clients of its protocol read."""

from collections.abc import Mapping

from starlette.responses import PlainTextResponse, Response

from pipeline.inference.server.requests import json_response

DEEPL_PATHS = ("/v2/", "/v3/")
OPUS_CAT_PATH = "/mtrestservice/"


def refusal(
    path: str, reason: str, status: int, headers: Mapping[str, str] | None = None
) -> Response:
    if path.startswith(DEEPL_PATHS):
        return json_response({"message": reason}, status, headers)
    if path.lower().startswith(OPUS_CAT_PATH):
        # memoQ's plug-in ignores the status, and would take any JSON for an empty translation.
        return PlainTextResponse(reason, status, headers)
    return json_response({"error": reason}, status, headers)
