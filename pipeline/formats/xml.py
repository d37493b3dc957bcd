"""Reading XML a unit at a time, without ever opening another file or address."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

from pipeline.errors import UserError
from pipeline.text.lines import open_bytes

Element: TypeAlias = etree._Element

# libxml2 refuses deeper nesting, as long as huge_tree is off.
MAX_DEPTH = 256
SAFE_PARSING: dict[str, Any] = {
    "resolve_entities": "internal",
    "load_dtd": False,
    "no_network": True,
    "huge_tree": False,
}
# These hold the original document's markup, not text.
NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}


@contextmanager
def explained_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in str(error):
            raise UserError(f"{path} nests elements more than {MAX_DEPTH} deep.") from None
        raise UserError(f"{path} is not valid XML: {error.msg}") from None


def stream_elements(path: Path, *names: str) -> Iterator[Element]:
    """Each element of these names, in any namespace. It is freed when the next is asked for."""
    with open_bytes(path) as file, explained_errors(path):
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(file, tag=tags, **SAFE_PARSING):
            yield element
            element.clear()
            while element.getprevious() is not None and (parent := element.getparent()) is not None:
                del parent[0]


def local_name(element: Element) -> str:
    """Empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def segment_text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        name = local_name(child)
        if name and name not in NATIVE_CODE:
            parts.append(segment_text(child))
        parts.append(child.tail or "")
    return "".join(parts)
