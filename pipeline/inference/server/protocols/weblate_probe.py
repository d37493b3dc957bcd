"""Weblate saves a service only if it translates "test" from English to German.

It asks that whatever languages it needs, so a server without that direction gives the word back.
"""

from collections.abc import Sequence

from starlette.requests import Request

from pipeline.inference.server.catalog import Catalog
from pipeline.text.directions import matching


def is_unserved_probe(
    request: Request, texts: Sequence[str], source: object, target: object, catalog: Catalog
) -> bool:
    is_from_weblate = request.headers.get("user-agent", "").startswith("Weblate")
    asked = list(texts), str(source).lower(), str(target).lower()
    is_probe = is_from_weblate and asked == (["test"], "en", "de")
    return is_probe and not matching(list(catalog.routes), "en", "de")
