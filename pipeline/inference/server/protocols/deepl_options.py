"""The options of DeepL's requests to translate. One that nmtflow cannot honour is refused."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from starlette.exceptions import HTTPException

from pipeline.inference.server.requests import Fields
from pipeline.text.formats.xml_fragment import Outline
from pipeline.text.segment import CODE, Kind, Segment

COMMON_FIELDS = {
    "auth_key",
    "source_lang",
    "target_lang",
    "glossary_id",
    "glossary_ids",
    "formality",
}
_XML_FIELDS = ("ignore_tags", "splitting_tags", "non_splitting_tags")
_TEXT_FIELDS = {
    *COMMON_FIELDS,
    *_XML_FIELDS,
    "text",
    "tag_handling",
    "tag_handling_version",
    "outline_detection",
    "split_sentences",
    "preserve_formatting",  # nmtflow never corrects a text's formatting
    "model_type",
    "show_billed_characters",
}
# A line break inside a paragraph, between the characters before and after it.
_LINE_BREAK = re.compile(r"(?<=(\S))[ \t]*+\r?\n[ \t]*+(?=(\S))")


@dataclass(frozen=True)
class TextOptions:
    markup: str  # xml, html or none
    outline: Outline
    split_sentences: str  # 0, 1 or nonewlines
    names_model_type: bool

    @classmethod
    def read(cls, fields: Fields) -> "TextOptions":
        refuse_unsupported(fields, _TEXT_FIELDS)
        markup = _choice(fields, "tag_handling", ["xml", "html"])
        _choice(fields, "tag_handling_version", ["v1", "v2"])
        for name in _XML_FIELDS:
            if list_of_names(fields, name) and markup != "xml":
                raise HTTPException(400, f"'{name}' needs tag_handling=xml.")
        outline = Outline(
            ignored=frozenset(list_of_names(fields, "ignore_tags")),
            splitting=frozenset(list_of_names(fields, "splitting_tags")),
            non_splitting=frozenset(list_of_names(fields, "non_splitting_tags")),
            is_detected=_choice(fields, "outline_detection", ["0", "1"]) != "0",
        )
        if markup == "html" and not outline.is_detected:
            raise HTTPException(400, "'outline_detection' can be switched off only for XML.")
        split_sentences = _choice(fields, "split_sentences", ["0", "1", "nonewlines"]) or "1"
        model_type = _choice(
            fields, "model_type", ["latency_optimized", "prefer_quality_optimized"]
        )
        return cls(markup, outline, split_sentences, names_model_type=bool(model_type))

    def with_splitting(self, segment: Segment) -> Segment:
        """Returns the segment as `split_sentences` wants it to be cut."""
        if self.split_sentences == "1":
            return segment

        def join_lines(line_break: re.Match[str]) -> str:
            codes = CODE.findall(line_break[1] + line_break[2])
            is_layout = any(segment.code(character).kind is Kind.BREAK for character in codes)
            return line_break[0] if is_layout else " "

        text = _LINE_BREAK.sub(join_lines, segment.text)
        return replace(segment, text=text, is_one_sentence=self.split_sentences == "0")


def refuse_unsupported(fields: Fields, supported: Collection[str]) -> None:
    """An option that is empty or switched off asks for nothing, so it may be any."""
    for name, value in fields.items():
        if name not in supported and _as_word(value) not in ("", "0", "[]"):
            raise HTTPException(400, f"Parameter '{name}' is not supported by nmtflow.")
    # DeepL too falls back to its usual tone for a wish that starts with `prefer`.
    _choice(fields, "formality", ["default", "prefer_more", "prefer_less"])


def list_of_names(fields: Fields, name: str) -> list[str]:
    """JSON has a list, and a form has the names between commas."""
    value = fields.get(name) or []
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise HTTPException(400, f"'{name}' must be a string or a list of strings.")
    return ",".join(parts).replace(",", " ").split()


def _choice(fields: Fields, name: str, supported: list[str]) -> str:
    """Gives the option's value, or an empty string if it is not set."""
    value = _as_word(fields.get(name))
    if value and value not in supported:
        raise HTTPException(
            400, f"Value for '{name}' is not supported. nmtflow takes {', '.join(supported)}."
        )
    return value


def _as_word(value: object) -> str:
    """Writes a value of JSON as a form would have it."""
    word = "" if value is None else str(value).lower()
    return {"true": "1", "false": "0"}.get(word, word)
