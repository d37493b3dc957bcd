"""Stand-ins, which Weblate sends for placeholders, line breaks and the halves of tags alike.

Only the text that a stand-in touches hints at which it is. Several in a row count as one.
"""

from pipeline.text.segment import Kind
from pipeline.text.syntaxes.syntax import Syntax


def as_tag(stand_in: str, other_character: str) -> str:
    """Makes the pattern for two that touch the words between them. They must not change places."""
    return rf"""(?<![^\s(\["“„]) (?P<before>{stand_in})
    (?! [\s,;:)/\-] | ['’"”](?:s\b|\W) | \.\s )  # these follow a placeholder
    (?P<words>{other_character}{{1,300}}+)
    (?<! [\s(/=\-] ) (?<! \s["“„'] )             # and these come before one
    (?P<after>{stand_in}) (?!\w)
    """


def as_break(stand_in: str) -> str:
    """Makes the pattern for one that touches the first word of a sentence, or ends the text."""
    return rf"""(?<= \A | [\w.!?:] ) {stand_in} (?= \p{{Lu}} (?!\p{{Lu}}) )
    | (?<= [\w.!?] ) {stand_in} \Z
    """


# Through LibreTranslate's API, a stand-in looks like [X12X].
_BRACKETED = r"(?:\[X\d{1,9}X\]){1,20}+"
TAG = Syntax("[X", as_tag(_BRACKETED, r"(?:(?!\[X\d).)"), Kind.TAG, is_ascii=False)
BREAK = Syntax("[X", as_break(_BRACKETED), Kind.BREAK, is_ascii=False)
PLACEHOLDER = Syntax("[X", _BRACKETED)
