"""A piece of XML in any vocabulary, as one segment. Every tag keeps its spelling.

lxml is not used, since it would write `<x></x>` as `<x/>`, and refuse an undeclared prefix.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.entities import html5
from typing import NamedTuple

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
from pipeline.text.syntaxes.variables import enclosing_words

_MARKUP = re.compile(
    r"""<!-- .*? (?:-->|\Z)
    | <!\[CDATA\[ (?P<cdata>.*?) (?:\]\]>|\Z)
    | <[?!] [^>]*+ >?  # an instruction or a declaration
    | < (?P<closing>/)? (?P<name>[^\W\d][\w:.-]*+) (?: [^<>"']++ | "[^"<]*+" | '[^'<]*+' )*+ >
    """,
    re.VERBOSE | re.DOTALL,
)
_ENTITY = re.compile(r"(&#?[\w.-]++;)")
_SEVERAL_CODES = re.compile(f"[{LONE_CODE_RANGE}]{{2,}}")
_WORDS_BETWEEN_CODES = re.compile(
    enclosing_words(f"[{LONE_CODE_RANGE}]", f"[^{OPENER_RANGE}{CLOSER_RANGE}{LONE_CODE_RANGE}]"),
    re.VERBOSE,
)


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

    def texts(self) -> Iterator[str]:
        return (child.spelling for child in self.children if isinstance(child, _Text))


def read(text: str, outline: Outline) -> Segment:
    root = _parse(text)
    builder = SegmentBuilder()
    # In `<b>Save</b> <i>now</i>`, the space shows that the elements are parts of one sentence.
    is_one_line = any("\n" not in space for space in root.texts())
    _add_children(builder, root, outline, is_in_sentence=is_one_line)
    return _with_hidden_tags(builder.finish())


def write(segment: Segment) -> str:
    return segment.write(lambda words: html.escape(words, quote=False))


def _with_hidden_tags(segment: Segment) -> Segment:
    """Tools such as Weblate send each half of a tag as an empty element, like a placeholder.

    So several in a row stay together, and two that enclose words without a space become a tag.
    """

    def are_placeholders(characters: str) -> bool:
        return all(segment.code(character).kind is Kind.PLACEHOLDER for character in characters)

    def join(row: re.Match[str]) -> str:
        if not are_placeholders(row[0]):
            return row[0]
        return segment.add(Code(Kind.PLACEHOLDER, [segment.with_text(row[0]).write()]))

    def pair(match: re.Match[str]) -> str:
        before, words, after = match.groups()
        if not are_placeholders(before + after):
            return match[0]
        opener, closer = segment.add_tag(segment.code(before).start, segment.code(after).start)
        return opener + words + closer

    return segment.with_text(_WORDS_BETWEEN_CODES.sub(pair, _SEVERAL_CODES.sub(join, segment.text)))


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
    is_in_sentence = is_in_sentence or any(text.strip() for text in parent.texts())
    for child in parent.children:
        if isinstance(child, _Text):
            _add_text(builder, child.spelling)
        elif isinstance(child, _Comment):
            builder.alone(Kind.MARK, child.spelling)
        else:
            _add_element(builder, child, outline, is_in_sentence)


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
