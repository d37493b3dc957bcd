"""Finds the codes of all the syntaxes in a text, from left to right."""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from pipeline.text.segment import CODE, Kind, parents
from pipeline.text.syntaxes import markup, names, plural_forms, stand_ins, templates, variables
from pipeline.text.syntaxes.syntax import Syntax

# Of two codes that start at the same place, the one whose syntax comes first here is taken.
SYNTAXES = (
    names.EMOJI,
    names.URL,
    names.WWW,
    names.EMAIL,
    templates.CONTROL_STATEMENT,
    templates.STATEMENT,
    templates.COMMENT,
    templates.SECTION,
    templates.SVELTE_BLOCK,
    templates.GO_ACTION,
    templates.EXPRESSION,
    templates.EMBEDDED_OUTPUT,
    templates.EMBEDDED_STATEMENT,
    templates.PHP_OUTPUT,
    templates.PHP_STATEMENT,
    markup.HTML_TAG,
    markup.ENTITY,
    stand_ins.TAG,
    stand_ins.BREAK,
    stand_ins.PLACEHOLDER,
    markup.LABELLED_WIKI_LINK,
    markup.WIKI_LINK,
    markup.MARKDOWN_LINK,
    markup.MARKDOWN_REFERENCE,
    markup.EMPHASIS,
    markup.TITLED_ROLE,
    markup.TITLED_LINK,
    markup.TEXT_ROLE,
    markup.ROLE,
    markup.CODE_SPAN,
    markup.SUBSTITUTION,
    plural_forms.INTERVAL,
    plural_forms.BAR,
    variables.BETWEEN_PERCENT_SIGNS,
    variables.PERCENT_AND_CAPITALS,
    variables.PERCENT_AND_NAME,
    variables.APPLE,
    variables.QT,
    variables.PRINTF,
    variables.BRACES,
    variables.SPACED_BRACES,
    variables.FORMATTED_ARGUMENT,
    variables.QUOTED_BRACE,
    variables.DOLLAR_AND_BRACKETS,
    variables.DOLLAR_AND_NAME,
    variables.DOLLAR_AND_NUMBER,
    variables.LINKED_MESSAGE,
    names.EMOJI_NAME,
    variables.COLON_AND_NAME,
    names.MENTION,
    names.HASHTAG,
    names.LONG_OPTION,
    names.SHORT_OPTION,
    names.ROOTED_PATH,
    names.RELATIVE_PATH,
    names.WINDOWS_PATH,
    names.CONTROL_CHARACTERS,
)

# Most codes need a character outside these ranges, such as one of # $ % & * / < @ [ {.
_ORDINARY_ASCII = r"\x1c-\x22'-)+-.0-;=-?A-Z\]-_a-z~"
_ORDINARY_NON_ASCII = r"\x80-\xa8\xaf-\u1fff\u2010-\u2027"  # most alphabets, dashes and quotes
_SIGN_OF_A_CODE = re.compile(f"[^{_ORDINARY_ASCII}{_ORDINARY_NON_ASCII}]")
_COLON_WITHOUT_A_SPACE = re.compile(r":\S")
_DASH_BEFORE_A_LETTER = re.compile(r"-(?<=[ -]-)[a-z]")


class WrittenCode(NamedTuple):
    syntax: Syntax
    match: regex.Match[str]


def may_have_codes(text: str) -> bool:
    """Quickly rules out most text that has none of the standard codes."""
    if _SIGN_OF_A_CODE.search(text) or "www." in text:
        return True
    if ":" in text and _COLON_WITHOUT_A_SPACE.search(text):
        return True
    return "-" in text and bool(_DASH_BEFORE_A_LETTER.search(text))


def scan(text: str) -> Iterator[WrittenCode]:
    """Yields codes that do not overlap. The words that a tag holds are not searched."""
    # This heap has the next match of each syntax, by its start and then the syntax's rank.
    upcoming: list[tuple[int, int, regex.Match[str]]] = []

    def search(rank: int, position: int) -> None:
        match = SYNTAXES[rank].pattern.search(text, position)
        if match:
            heapq.heappush(upcoming, (match.start(), rank, match))

    for rank, syntax in enumerate(SYNTAXES):
        if syntax.sign in text and (syntax.applies is None or syntax.applies(text)):
            search(rank, 0)
    position = 0
    while upcoming:
        start, rank, match = heapq.heappop(upcoming)
        code = WrittenCode(SYNTAXES[rank], match)
        if start >= position and not _crosses_a_code(code):
            yield code
            position = match.end()
        search(rank, max(position, start + 1))


def ends_of_tag(match: regex.Match[str]) -> tuple[str, str]:
    """Returns what is written before a tag's words, and what is written after them."""
    words_start, words_end = match.span("words")
    return match.string[match.start() : words_start], match.string[words_end : match.end()]


def _crosses_a_code(code: WrittenCode) -> bool:
    """The text may have codes already. Only a tag can hold those, and only among its words."""
    if code.syntax.kind is not Kind.TAG:
        return bool(CODE.search(code.match[0]))
    opening, closing = ends_of_tag(code.match)
    return bool(CODE.search(opening + closing)) or parents(code.match["words"]) is None
