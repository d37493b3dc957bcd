"""A piece of XML in any vocabulary, as one segment. Every tag keeps its spelling.

lxml is not used, since it would write `<x></x>` as `<x/>`, and refuse an undeclared prefix.
"""

import html
import re
from dataclasses import dataclass, field
from functools import partial
from html.entities import html5
from typing import NamedTuple

import regex

from pipeline.errors import UserError
from pipeline.text.formats.html_tokens import unescape
from pipeline.text.formats.xml import MAX_DEPTH
from pipeline.text.segment import (
    CLOSER_RANGE,
    LONE_CODE_RANGE,
    OPENER_RANGE,
    Code,
    Kind,
    Segment,
    SegmentBuilder,
)
from pipeline.text.sentences import STOPS
from pipeline.text.syntaxes import stand_ins

_MARKUP = re.compile(
    r"""<!-- .*? (?:-->|\Z)
    | <!\[CDATA\[ (?P<cdata>.*?) (?:\]\]>|\Z)
    | <!DOCTYPE [^\[>]*+ \[ .*? (?:\]\s*+>|\Z)
    | <[?!] [^>]*+ >?  # an instruction or a declaration
    | < (?P<closing>/)? (?P<name>[^\W\d][\w:.-]*+) (?: [^<>"']++ | "[^"<]*+" | '[^'<]*+' )*+ >
    """,
    re.VERBOSE | re.DOTALL,
)
_ENTITY = re.compile(r"(&#?[\w.-]++;)")
_TAG = re.compile("<[^<>]*>")
_STAND_IN = f"[{LONE_CODE_RANGE}]"
_NO_CODE = f"[^{OPENER_RANGE}{CLOSER_RANGE}{LONE_CODE_RANGE}]"
_SEVERAL_STAND_INS = regex.compile(f"{_STAND_IN}{{2,}}")
_STAND_INS_FOR_A_TAG = regex.compile(stand_ins.as_tag(_STAND_IN, _NO_CODE), regex.VERBOSE)
_STAND_IN_FOR_A_BREAK = regex.compile(stand_ins.as_break(_STAND_IN), regex.VERBOSE)


class Outline(NamedTuple):
    """Which elements part one sentence from the next, and which are not translated."""

    ignored: frozenset[str] = frozenset()
    splitting: frozenset[str] = frozenset()
    non_splitting: frozenset[str] = frozenset()
    is_detected: bool = True  # whether an element splits if no words stand beside it


class _Text(NamedTuple):
    spelling: str


class _Comment(NamedTuple):
    spelling: str


@dataclass
class _Element:
    name: str
    start_tag: str
    position: int  # of the start tag in the text
    end_tag: str = ""
    spelling: str = ""  # with its tags, and all that it holds
    children: list["_Element | _Text | _Comment"] = field(default_factory=list)


def read(text: str, outline: Outline) -> Segment:
    builder = SegmentBuilder()
    _add_children(builder, _parse(text), outline, is_in_sentence=False)
    return _with_stand_ins_read(builder.finish())


def write(segment: Segment) -> str:
    return segment.write(lambda words: html.escape(words, quote=False))


def _with_stand_ins_read(segment: Segment) -> Segment:
    """An empty element is first a placeholder, but it may stand in for half a tag or a break."""

    def are_placeholders(characters: str) -> bool:
        return all(segment.code(character).kind is Kind.PLACEHOLDER for character in characters)

    def as_one_code(kind: Kind, match: regex.Match[str]) -> str:
        if not are_placeholders(match[0]):
            return str(match[0])
        return segment.add(Code(kind, [segment.with_text(match[0]).write()]))

    def as_tag(match: regex.Match[str]) -> str:
        before, words, after = match.groups()
        if not are_placeholders(before + after):
            return str(match[0])
        opener, closer = segment.add_tag(segment.code(before).start, segment.code(after).start)
        return f"{opener}{words}{closer}"

    text = _SEVERAL_STAND_INS.sub(partial(as_one_code, Kind.PLACEHOLDER), segment.text)
    text = _STAND_INS_FOR_A_TAG.sub(as_tag, text)
    text = _STAND_IN_FOR_A_BREAK.sub(partial(as_one_code, Kind.BREAK), text)
    return segment.with_text(text)


def _parse(text: str) -> _Element:
    root = _Element("", "", 0)
    open_elements = [root]
    position = 0
    for markup in _MARKUP.finditer(text):
        parent = open_elements[-1]
        if markup.start() > position:
            parent.children.append(_Text(text[position : markup.start()]))
        position = markup.end()
        if markup["cdata"] is not None:
            parent.children.append(_Text(html.escape(markup["cdata"], quote=False)))
        elif not markup["name"]:
            parent.children.append(_Comment(markup[0]))
        elif markup["closing"]:
            if markup["name"] != parent.name:
                raise UserError(f"</{markup['name']}> does not close the element that is open.")
            parent.end_tag = markup[0]
            parent.spelling = text[parent.position : position]
            open_elements.pop()
        else:
            element = _Element(markup["name"], markup[0], markup.start(), spelling=markup[0])
            parent.children.append(element)
            if not markup[0].endswith("/>"):
                open_elements.append(element)
            if len(open_elements) > MAX_DEPTH:
                raise UserError(f"The text nests elements more than {MAX_DEPTH} deep.")
    if len(open_elements) > 1:
        raise UserError(f"<{open_elements[-1].name}> is never closed.")
    if position < len(text):
        root.children.append(_Text(text[position:]))
    return root


def _add_children(
    builder: SegmentBuilder, parent: _Element, outline: Outline, is_in_sentence: bool
) -> None:
    is_in_sentence = is_in_sentence or _holds_running_text(parent)
    for child in parent.children:
        if isinstance(child, _Text):
            _add_text(builder, child.spelling)
        elif isinstance(child, _Comment):
            builder.alone(Kind.MARK, child.spelling)
        else:
            _add_element(builder, child, outline, is_in_sentence)


def _holds_running_text(parent: _Element) -> bool:
    """Tells whether words stand beside its elements, or a sentence runs from one into the next."""
    earlier_words = ""
    space_between = ""
    for child in parent.children:
        if isinstance(child, _Text):
            if child.spelling.strip():
                return True
            space_between += child.spelling
        elif isinstance(child, _Element):
            words = _TAG.sub("", child.spelling)
            if words.strip():
                if earlier_words and _runs_on(earlier_words, space_between, words):
                    return True
                earlier_words, space_between = words, ""
    return False


def _runs_on(first: str, space_between: str, second: str) -> bool:
    """It does in `<b>Save</b> <i>now</i>` and `<b>Press </b><i>OK</i>`, but not in a list."""
    space_inside = first.removeprefix(first.rstrip()) + second.removesuffix(second.lstrip())
    if space_inside + space_between != " " or first.rstrip()[-1] in STOPS:
        return False
    return bool(space_inside) or second[0].islower()


def _add_element(
    builder: SegmentBuilder, element: _Element, outline: Outline, is_in_sentence: bool
) -> None:
    is_block = outline.is_detected and not is_in_sentence
    is_block = is_block and element.name not in outline.non_splitting
    if element.name in outline.ignored or not element.children:
        is_break = element.name == "br" or element.name in outline.splitting
        builder.alone(Kind.BREAK if is_break else Kind.PLACEHOLDER, element.spelling)
    elif is_block or element.name in outline.splitting:
        builder.alone(Kind.BREAK, element.start_tag)
        _add_children(builder, element, outline, is_in_sentence=False)
        builder.alone(Kind.BREAK, element.end_tag)
    else:
        builder.open(element.name, element.start_tag)
        _add_children(builder, element, outline, is_in_sentence=True)
        builder.close(element.name, element.end_tag)


def _add_text(builder: SegmentBuilder, spelling: str) -> None:
    for index, part in enumerate(_ENTITY.split(spelling)):
        is_entity = index % 2 == 1
        if not is_entity:
            builder.text(part)
        elif part.startswith("&#") or part[1:] in html5:
            builder.text(unescape(part), part)
        else:  # the document defines it elsewhere
            builder.alone(Kind.PLACEHOLDER, part)
