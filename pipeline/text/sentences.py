"""Cutting a segment into the sentences that a model takes, and the layout that it never sees."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from pipeline.text.invisible import invisible_entities
from pipeline.text.segment import (
    CLOSER_RANGE,
    CODE,
    OPENER_RANGE,
    TAG,
    Kind,
    Segment,
    is_wrapped_in_tag,
    opens,
)

STOPS = ".!?…।؟۔።։"
FULL_WIDTH_STOPS = "。！？"
CLOSING_QUOTES = "\"'”“’»«)]」』）"
# A full stop after these ends no sentence. The first are found only with these capitals.
TITLES = [
    "Dra", "Prof", "Sra", "Mme", "Mlle", "Gen", "Gov", "Sen", "Rep", "Col", "Capt", "Rev", "Inc",
    "Co", "Corp", "Fig", "Abb", "Dept", "al", "ca",
]  # fmt: skip
ABBREVIATIONS = [
    "approx", "incl", "excl", "inkl", "exkl", "evtl", "sog", "resp", "esp", "ggfs", "insb", "allg",
    "aprox", "env", "напр", "см", "ул",
]  # fmt: skip
BEFORE_A_NUMBER = ["no", "vol", "fig", "max", "min", "ed", "op"]

_CLOSING_QUOTES_AND_TAGS = f"[{re.escape(CLOSING_QUOTES)}{CLOSER_RANGE}]{{0,5}}"
# A footnote's number, in tags such as <sup><a>, may follow the stop.
_NOTE = rf"(?:[{OPENER_RANGE}]{{1,3}}\[?\d{{1,3}}\]?[{CLOSER_RANGE}]{{1,3}})?"
_SENTENCE_END = re.compile(
    f"[{STOPS}]{_CLOSING_QUOTES_AND_TAGS}{_NOTE} +"
    f"|[{FULL_WIDTH_STOPS}]+{_CLOSING_QUOTES_AND_TAGS} *"  # Chinese and Japanese need no space
)
_ABBREVIATION = re.compile(
    rf"""(?:^|[\s.(])(?:
      [A-Za-zА-я] | (?<![\d.,].)\d{{1,2}}  # an initial or an ordinal
    | [B-DF-HJ-NP-TV-XZb-df-hj-np-tv-xz][b-df-hj-np-tv-xz]{{1,3}}  # no vowel: Mrs, vgl, ggf
    | {"|".join(TITLES)}
    | (?i:{"|".join(ABBREVIATIONS)})
    )\.$""",
    re.VERBOSE,
)
# These short words are abbreviations if a number follows: No. 5, Jan. 12, vol. 2.
_ABBREVIATION_BEFORE_NUMBER = re.compile(
    rf"(?:^|[\s(])(?:[A-ZÄÖÜ]\w{{0,3}}|{'|'.join(BEFORE_A_NUMBER)})\.$"
)
# This many characters around a full stop are enough to tell whether it ends a sentence.
_CHARACTERS_BEFORE = 20
_CHARACTERS_AFTER = 8

_LINE_END = re.compile("[\t-\r\x1c-\x1f\x85\u2028\u2029]+")  # or a tab
_BULLET = re.compile(
    r"""(?:
      [-*+•◦▪‣–—>]
    | \#{1,6}                    # a heading in Markdown
    | \(? (?:\d{1,3}|[a-z]) \)   # 1) or (a)
    | \d{1,3}\.                  # 1.
    | \[[ xX]\]                  # a check box
    )[ ]+""",
    re.VERBOSE,
)
_FULL_WIDTH_PUNCTUATION = "。！？，、；："
_CLAUSE_END = re.compile(r"[,;:–—،] |[，、；：]")
_SPACE = re.compile(" ")
_ANY_CHARACTER = re.compile(".", re.DOTALL)


class Sentence(NamedTuple):
    text: str  # with codes, which nest
    segment: Segment


class _Piece(NamedTuple):
    text: str
    is_layout: bool = False  # layout stays as it is, and any other piece is split further


class SentenceSplitter(NamedTuple):
    fits: Callable[[str], bool]  # whether a text is short enough for the model
    spaced: bool  # whether the target language puts a space between sentences

    def split(
        self, segment: Segment, is_known: Callable[[Sentence], object] | None = None
    ) -> list[str | Sentence]:
        """Returns the sentences, and between them the strings that are to stay as they are.

        Tags around whole sentences are among those strings. Text for which `is_known` is true,
        such as a unit of a translation memory, stays in one piece.
        """
        breaks = _characters_of_kind(segment, Kind.BREAK)
        wordless_codes = breaks | _characters_of_kind(segment, Kind.MARK)
        wordless_codes.update(invisible_entities(segment))
        parts: list[str | Sentence] = []
        stack = [_Piece(segment.text)]  # in place of recursion, since tags may nest deeply
        while stack:
            text, is_layout = stack.pop()
            if is_layout or not has_words(text):
                parts.append(text)
                continue
            sentence = Sentence(text, segment)
            pieces = _peel_layout(text, wordless_codes) or self._cut(sentence, breaks)
            if not pieces or (is_known and _is_bare(text) and is_known(sentence)):
                parts.append(sentence)
            else:
                stack += reversed(pieces)
        return parts

    def _cut(self, sentence: Sentence, breaks: set[str]) -> list[_Piece]:
        """Cuts into lines, or else sentences, or else halves. One sentence that fits gives []."""
        text = sentence.text
        can_cut_at = _outside_tags(text)
        line_ends = _line_ends(text, breaks)
        if line_ends:
            cuts = [position for position in line_ends if can_cut_at(position)]
            if not cuts:  # the lines end inside a tag, which is then taken by itself
                cuts = _tag_edges(text, can_cut_at)
            return [_Piece(line) for line in _slices(text, cuts)]
        ends = [] if sentence.segment.is_one_sentence else sentence_ends(text)
        cuts = [position for position in ends if can_cut_at(position)]
        if not cuts:
            if len(text) < 2 or self.fits(text):
                return []
            cuts = _cuts_near_middle(text, can_cut_at)
        return self._with_spaces_between(_slices(text, cuts))

    def _with_spaces_between(self, sentences: list[str]) -> list[_Piece]:
        """Replaces the spaces after each sentence with those that the target language wants."""
        pieces = []
        for sentence in sentences:
            words = sentence.rstrip(" ")
            spaces = sentence[len(words) :]
            if not self.spaced:
                spaces = ""
            elif not spaces and words[-1] in _FULL_WIDTH_PUNCTUATION:
                spaces = " "
            pieces += [_Piece(words), _Piece(spaces, is_layout=True)]
        return pieces[:-1]  # no space follows the last


def has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def sentence_ends(text: str) -> Iterator[int]:
    """Yields each position at which one sentence has ended and another starts."""
    for match in _SENTENCE_END.finditer(text):
        if match.end() < len(text) and not _sentence_goes_on(text, match.end()):
            yield match.end()


def _sentence_goes_on(text: str, position: int) -> bool:
    """Tells whether the stop before the position only looks like the end of a sentence."""
    before = CODE.sub("", text[max(0, position - _CHARACTERS_BEFORE) : position]).rstrip()
    next_character = TAG.sub("", text[position : position + _CHARACTERS_AFTER])[:1]
    if next_character.islower() and text[position - 1] == " ":
        return True
    if next_character.isdigit() and _ABBREVIATION_BEFORE_NUMBER.search(before):
        return True
    return bool(_ABBREVIATION.search(before))


def _characters_of_kind(segment: Segment, kind: Kind) -> set[str]:
    characters = CODE.findall(segment.text)
    return {character for character in characters if segment.code(character).kind is kind}


def _line_ends(text: str, breaks: set[str]) -> list[int]:
    if breaks:
        text = CODE.sub(lambda code: "\n" if code[0] in breaks else code[0], text)
    return [match.end() for match in _LINE_END.finditer(text)]


def _peel_layout(text: str, wordless_codes: set[str]) -> list[_Piece]:
    """Separates the outermost layout from the text inside it. Text with none gives []."""
    stripped = _strip(text, wordless_codes)
    if stripped != text:
        before, _, after = text.partition(stripped)
        return [_Piece(before, is_layout=True), _Piece(stripped), _Piece(after, is_layout=True)]
    if is_wrapped_in_tag(text):
        opener, content, closer = text[0], text[1:-1], text[-1]
        return [_Piece(opener, is_layout=True), _Piece(content), _Piece(closer, is_layout=True)]
    bullet = _BULLET.match(text)
    if bullet:
        return [_Piece(bullet[0], is_layout=True), _Piece(text[bullet.end() :])]
    return []


def _is_bare(text: str) -> bool:
    """Tells whether the text has neither spaces nor a tag around it."""
    return text == text.strip() and not is_wrapped_in_tag(text)


def _strip(text: str, wordless_codes: set[str]) -> str:
    """Strips any mix of whitespace and these codes from both ends."""
    start, end = 0, len(text)
    while start < end and (text[start].isspace() or text[start] in wordless_codes):
        start += 1
    while start < end and (text[end - 1].isspace() or text[end - 1] in wordless_codes):
        end -= 1
    return text[start:end]


def _outside_tags(text: str) -> Callable[[int], bool]:
    """Returns a test of whether a position lies between the text's ends and inside no tag."""
    is_inside = bytearray(len(text) + 1)
    depth = 0
    content_start = 0
    for tag in TAG.finditer(text):
        if depth == 0:
            content_start = tag.end()
        depth += 1 if opens(tag[0]) else -1
        if depth == 0:
            is_inside[content_start : tag.end()] = [True] * (tag.end() - content_start)
    return lambda position: 0 < position < len(text) and not is_inside[position]


def _tag_edges(text: str, can_cut_at: Callable[[int], bool]) -> list[int]:
    """Returns the positions just before and just after each outermost tag."""
    edges = {position for tag in TAG.finditer(text) for position in tag.span()}
    return sorted(position for position in edges if can_cut_at(position))


def _cuts_near_middle(text: str, can_cut_at: Callable[[int], bool]) -> list[int]:
    """Cuts at a clause if one ends near the middle, or else at a word, a character or the tags."""
    middle = len(text) // 2
    for pattern in (_CLAUSE_END, _SPACE, _ANY_CHARACTER):
        cuts = [match.end() for match in pattern.finditer(text) if can_cut_at(match.end())]
        if not cuts:
            continue
        nearest = min(cuts, key=lambda cut: abs(cut - middle))
        if abs(nearest - middle) <= len(text) // 3:
            return [nearest]
    return _tag_edges(text, can_cut_at)


def _slices(text: str, cuts: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
