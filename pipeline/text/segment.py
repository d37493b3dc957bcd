"""The unit of text that formats and the translator exchange: words, with inline codes among them.

In a segment's text a code is a private-use character, or two around the words that it holds. So
cutting and searching work on plain strings, and only the format knows what a code stands for.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.text.contexts import UnitContext
from pipeline.text.provenance import Provenance

# A code's character is its index in `Segment.codes`, added to the start of one of three ranges.
MAX_CODES = 0x5000
_FIRST_OPENER = 0xF0000
_FIRST_CLOSER = _FIRST_OPENER + MAX_CODES
_FIRST_LONE_CODE = _FIRST_CLOSER + MAX_CODES

# These are the three ranges, for use inside a regular expression's brackets.
OPENER_RANGE = f"{chr(_FIRST_OPENER)}-{chr(_FIRST_OPENER + MAX_CODES - 1)}"
CLOSER_RANGE = f"{chr(_FIRST_CLOSER)}-{chr(_FIRST_CLOSER + MAX_CODES - 1)}"
LONE_CODE_RANGE = f"{chr(_FIRST_LONE_CODE)}-{chr(_FIRST_LONE_CODE + MAX_CODES - 1)}"

# The group makes `CODE.split` keep the codes: they are the parts with an odd index.
CODE = re.compile(f"([{OPENER_RANGE}{CLOSER_RANGE}{LONE_CODE_RANGE}])")
LONE_CODE = re.compile(f"[{LONE_CODE_RANGE}]")  # a placeholder, a mark or a break
TAG = re.compile(f"[{OPENER_RANGE}{CLOSER_RANGE}]")  # an opener or a closer


class Kind(Enum):
    TAG = auto()  # holds words, as bold type or a link does
    PLACEHOLDER = auto()  # stands for words, as %s does
    MARK = auto()  # stands for no word, like a bookmark or an emoji
    BREAK = auto()  # ends a sentence, as <br> does


class Code(NamedTuple):
    kind: Kind
    start: Sequence[Any]  # whatever the format needs to write it again
    end: Sequence[Any] = ()  # the same for a tag's closer


@dataclass(frozen=True)
class Segment:
    text: str
    codes: list[Code] = field(default_factory=list)
    context: str = ""  # where a person finds it in its file: a key, a line or a time
    count: int | None = None  # a number that this plural form is for
    provenance: Provenance | None = field(default=None, compare=False)  # set in a translation
    max_characters: int | None = None  # the room that its file gives its translation
    key: str = ""  # a catalog's name for it, which stays when its text changes
    unit_context: UnitContext | None = field(default=None, compare=False)  # set for a document
    is_one_sentence: bool = False  # its sender has split the text already

    @classmethod
    def plain(cls, text: str, context: str = "", count: int | None = None) -> "Segment":
        """Makes a segment of text that has no markup."""
        return SegmentBuilder().text(text).finish(context, count)

    def add(self, code: Code) -> str:
        """Adds a code, and returns the character that stands for it in the text."""
        if len(self.codes) >= MAX_CODES:
            raise UserError(f"One paragraph has over {MAX_CODES:,} tags and placeholders.")
        first_character = _FIRST_OPENER if code.kind is Kind.TAG else _FIRST_LONE_CODE
        character = chr(first_character + len(self.codes))
        self.codes.append(code)
        return character

    def add_tag(self, start: Sequence[Any], end: Sequence[Any]) -> tuple[str, str]:
        """Adds a tag, and returns the characters that open and close it."""
        opener = self.add(Code(Kind.TAG, start, end))
        return opener, closer_of(opener)

    def code(self, character: str) -> Code:
        return self.codes[code_index(character)]

    def with_text(self, text: str) -> "Segment":
        """Returns a segment with other text. The two share one list of codes."""
        return replace(self, text=text)

    def pieces(self, write_text: Callable[[str], Any] = str) -> Iterator[Any]:
        """Yields what the format gave for each code, and the text between as it is written."""
        for index, part in enumerate(CODE.split(self.text)):
            is_code = index % 2 == 1
            if is_code:
                code = self.code(part)
                yield from code.end if closes(part) else code.start
            elif part:
                yield write_text(part)

    def write(self, escape: Callable[[str], str] = str) -> str:
        return "".join(self.pieces(escape))


Translate = Callable[[Sequence[Segment]], list[Segment]]


def code_index(character: str) -> int:
    """Returns the index of the character's code in `Segment.codes`."""
    return (ord(character) - _FIRST_OPENER) % MAX_CODES


def opens(character: str) -> bool:
    return _FIRST_OPENER <= ord(character) < _FIRST_CLOSER


def closes(character: str) -> bool:
    return _FIRST_CLOSER <= ord(character) < _FIRST_LONE_CODE


def closer_of(opener: str) -> str:
    return chr(ord(opener) + MAX_CODES)


def is_wrapped_in_tag(text: str) -> bool:
    """Tells whether one tag holds the whole text."""
    return bool(text) and opens(text[0]) and text[-1] == closer_of(text[0])


def parents(text: str) -> dict[str, str] | None:
    """Maps each tag's opener to that of the tag around it, or to "" if there is none.

    Returns None if the tags do not nest.
    """
    parent_of = {}
    open_tags: list[str] = []
    for tag in TAG.findall(text):
        if opens(tag):
            parent_of[tag] = open_tags[-1] if open_tags else ""
            open_tags.append(tag)
        elif open_tags and tag == closer_of(open_tags[-1]):
            open_tags.pop()
        else:
            return None
    return None if open_tags else parent_of


def tags_differ(one: str, other: str) -> bool:
    """Tells whether two texts have different tags, or nest them differently."""
    if sorted(TAG.findall(one)) != sorted(TAG.findall(other)):
        return True
    return parents(one) != parents(other)


class _Item(NamedTuple):
    """A stretch of text or a code that a `SegmentBuilder` was given."""

    text: str  # as the segment will have it
    pieces: slice  # where the builder's list has it as the format had it
    is_merged: bool = False


@dataclass
class _Counts:
    """Counts a builder's items, so that closing a tag need not look through all that it holds."""

    words: int = 0  # stretches of text, and placeholders
    breaks: int = 0
    other_codes: int = 0


class _OpenTag(NamedTuple):
    name: str
    item_index: int
    protected: bool
    firm_depth: int  # that of the innermost firm tag, which may be this one, or else -1
    counts_before: _Counts


class SegmentBuilder:
    """Makes a segment from the text and markup that a format reports, in their order.

    An opening tag is first added as a mark, and becomes a tag when it is closed. So a tag without
    a partner stays a mark. `pieces` are whatever the format needs to write a code again.
    """

    def __init__(self) -> None:
        self._segment = Segment("")  # collects the codes
        self._items: list[_Item] = []
        self._pieces: list[Any] = []
        self._counts = _Counts()
        self._open_tags: list[_OpenTag] = []
        self._depths_by_name: dict[str, list[int]] = {}  # indexes in `_open_tags`

    def text(self, text: str, original: Any = None) -> "SegmentBuilder":
        """Adds text. Any character in it that would pass for a code becomes a placeholder."""

        def as_placeholder(character: re.Match[str]) -> str:
            return self._add_code(Kind.PLACEHOLDER, [character[0]])

        if text:
            self._counts.words += 1
        self._add_item(CODE.sub(as_placeholder, text), [text if original is None else original])
        return self

    def alone(self, kind: Kind, *pieces: Any) -> None:
        """Adds a code that holds no words."""
        self._add_item(self._add_code(kind, pieces), pieces)

    def open(self, name: str, *pieces: Any, protected: bool = False, firm: bool = False) -> None:
        """What a `protected` tag holds is not translated. No other tag may cross a `firm` one."""
        depth = len(self._open_tags)
        firm_depth = depth if firm else self._firm_depth()
        tag = _OpenTag(name, len(self._items), protected, firm_depth, replace(self._counts))
        self._open_tags.append(tag)
        self._depths_by_name.setdefault(name, []).append(depth)
        self.alone(Kind.MARK, *pieces)

    def extend_opening(self, name: str, *pieces: Any) -> None:
        """Makes everything since the innermost open tag, and the pieces, part of its opening.

        If that tag does not have this name, the pieces become a break.
        """
        if self._open_tags and self._open_tags[-1].name == name:
            self._merge_into_one_code(self._open_tags[-1], Kind.MARK, pieces)
        else:
            self.alone(Kind.BREAK, *pieces)

    def close(self, name: str, *pieces: Any) -> None:
        """Closes the innermost open tag of this name. Any still open inside it stay marks."""
        depths = self._depths_by_name.get(name)
        if not depths or depths[-1] < self._firm_depth():
            self.alone(Kind.MARK, *pieces)
            return
        depth = depths[-1]
        tag = self._open_tags[depth]
        while len(self._open_tags) > depth:
            self._depths_by_name[self._open_tags.pop().name].pop()
        self._close_tag(tag, pieces)

    def finish(self, context: str = "", count: int | None = None) -> Segment:
        codes = self._segment.codes
        for item in self._items:
            if item.is_merged:
                index = code_index(item.text)
                codes[index] = Code(codes[index].kind, tuple(self._pieces[item.pieces]))
        return Segment("".join(item.text for item in self._items), codes, context, count)

    def _firm_depth(self) -> int:
        return self._open_tags[-1].firm_depth if self._open_tags else -1

    def _add_code(self, kind: Kind, pieces: Sequence[Any]) -> str:
        if kind is Kind.BREAK:
            self._counts.breaks += 1
        else:
            self._counts.other_codes += 1
        if kind is Kind.PLACEHOLDER:
            self._counts.words += 1
        return self._segment.add(Code(kind, pieces))

    def _add_item(self, text: str, pieces: Sequence[Any]) -> None:
        first_piece = len(self._pieces)
        self._pieces += pieces
        self._items.append(_Item(text, slice(first_piece, len(self._pieces))))

    def _close_tag(self, tag: _OpenTag, closing_pieces: Sequence[Any]) -> None:
        """A tag that holds nothing to translate becomes a single code, with all that it holds."""
        now, before = self._counts, tag.counts_before
        holds_words = now.words > before.words
        holds_breaks = now.breaks > before.breaks
        holds_other_codes = now.other_codes > before.other_codes + 1  # one is its own opening
        if holds_words and not tag.protected:
            opening = self._items[tag.item_index].pieces
            opener, closer = self._segment.add_tag(self._pieces[opening], closing_pieces)
            self._items[tag.item_index] = _Item(opener, opening)
            self._add_item(closer, closing_pieces)
        elif holds_breaks and not holds_other_codes:
            self._merge_into_one_code(tag, Kind.BREAK, closing_pieces)
        elif tag.protected and (holds_words or holds_other_codes):
            self._merge_into_one_code(tag, Kind.PLACEHOLDER, closing_pieces)
        else:
            self._merge_into_one_code(tag, Kind.MARK, closing_pieces)

    def _merge_into_one_code(self, tag: _OpenTag, kind: Kind, last_pieces: Sequence[Any]) -> None:
        """Replaces the tag's opening, and every item since, with one code.

        The code gets its pieces only in `finish`, since it may yet be merged into another.
        """
        first_piece = self._items[tag.item_index].pieces.start
        self._pieces += last_pieces
        del self._items[tag.item_index :]
        self._counts = replace(tag.counts_before)
        character = self._add_code(kind, ())
        self._items.append(_Item(character, slice(first_piece, len(self._pieces)), is_merged=True))
