"""The formats that are translated as documents. To add one, write a function and list it here."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from pipeline.errors import UserError
from pipeline.formats.document import Document
from pipeline.formats.records import format_suffix

# Each module has `translate(Document) -> bytes`, and is imported when it is needed.
_MODULES = {
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown",
    "word": ".docx",
    "subtitles": ".srt .vtt .sbv",
    "json": ".json .arb",
    "android": ".xml",
    "po": ".po .pot",
    "xliff": ".xliff .xlf .sdlxliff .mqxliff .mxliff",
    "plain": ".txt",
}
FORMATS = {suffix: module for module, suffixes in _MODULES.items() for suffix in suffixes.split()}
_STRUCTURED = re.compile(
    r"\.(tmx|tbx|csv|tsv|tab|xlsx?|od[tsp]|doc|docm|pptx?|pdf|rtf|epub|zip|jsonl|ndjson|json5|ya?ml"
    r"|toml|ini|properties|strings|stringsdict|xcstrings|resx|resw|ts|ftl|mo|tex|rst|adoc|mdx|ipynb"
    r"|svg|dita|idml|ass|ssa|ttml|php|jsx?|tsx|vue|py)"
)
_STRUCTURED_START = re.compile(
    rb'(\xef\xbb\xbf)?\s*(<\?xml|<!doctype|<html|\{\s*"|PK\x03|%PDF|\{\\rtf)', re.I
)


def is_document(path: Path) -> bool:
    """False for lines of text, which can be translated as they are read."""
    return FORMATS.get(format_suffix(path), "plain") != "plain"


def require_prose(path: Path, start: bytes) -> None:
    if _STRUCTURED.fullmatch(format_suffix(path)) or _STRUCTURED_START.match(start):
        raise UserError(
            f"{path} has a structure that nmtflow cannot keep. It translates {' '.join(FORMATS)}. "
            "If this is only lines of text, add --format text."
        )


def translate_document(document: Document) -> bytes:
    if not is_document(path := Path(document.name)):
        require_prose(path, document.content[:100])
    module = import_module(f"pipeline.formats.{FORMATS.get(format_suffix(path), 'plain')}")
    translate: Callable[[Document], bytes] = module.translate
    return translate(document)
