"""Spans that a translation must carry over unchanged."""

import re
from collections import Counter

_PLACEHOLDER = re.compile(
    r"""(
        (?:https?://|ftp://|www\.)[!#-;=?-~]*[\w/#=&%~+-]
      | [\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}
      | %(?:\d{1,2}\$|\(\w{1,64}\))?[-+\#0]?\d{0,3}(?:\.\d{1,3})?(?:l{1,2}|h)?[sdifuxXcg@]
      | %\d\b
      | \{\{[^{}]{0,80}\}\}
      | [$%]?\{[^{}\s]{0,80}\}
      | </?[A-Za-z][\w:-]{0,40}(?:\s[^<>]{0,300})?/?>
    )""",
    re.VERBOSE | re.ASCII,
)


def split_placeholders(text: str) -> list[str]:
    """Text at the even places, placeholders at the odd ones."""
    return _PLACEHOLDER.split(text)


def same_placeholders(source: str, translation: str) -> bool:
    return Counter(_PLACEHOLDER.findall(source)) == Counter(_PLACEHOLDER.findall(translation))


def has_words(text: str) -> bool:
    return any(map(str.isalnum, _PLACEHOLDER.sub("", text)))


def placeholder_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _PLACEHOLDER.finditer(text)]
