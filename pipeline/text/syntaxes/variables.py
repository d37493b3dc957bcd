"""Placeholders that a program fills in."""

import re

from pipeline.text.segment import OPENER_RANGE
from pipeline.text.syntaxes.syntax import Syntax

_PRINTF_TYPE = r"(?:t[a-zA-Z]|(?:hh?|ll?|[zjtL])?[sdiufFeEgGxXocpSrnab@])"  # t is Java's time

# %s and its kin. After a digit, as in 100%ig, the sign means percent.
PRINTF = Syntax(
    "%",
    rf"""(?<!\d) %
      (?:\d{{1,2}}\$|\(\w{{1,64}}\))?  # the argument's number or name
      [-+\#0',]?                       # a flag
      (?:\d{{1,3}}|\*)?                # the width
      (?:\.(?:\d{{1,3}}|\*))?          # the precision
      {_PRINTF_TYPE}
      (?:%%)?                          # a percent sign after it
    | %%
    """,
)
# Symfony's %count%, but not the start of %ld%% or of %dx%d.
BETWEEN_PERCENT_SIGNS = Syntax(
    "%",
    rf"""(?<!\d) % (?!{_PRINTF_TYPE}%)
    (?: [A-Za-z_][\w.-]{{2,62}}\w % | [A-Za-z_]\w{{1,2}} % (?![\w.(%]\w|[\w%]) )
    (?<! %[sd][\w.-]{{0,63}}% (?=[sd]\b) )  # nor %sthis%s
    """,
)
# %PRODUCTNAME, but not Qt's %L10.
PERCENT_AND_CAPITALS = Syntax("%", r"(?<!\d) %[A-Z][A-Z_\d]{2,63} (?:%|\b) (?<!%L\d\d)")
# Drupal's %count. In %sclick and %dpx, a word follows printf's placeholder.
PERCENT_AND_NAME = Syntax("%", r"(?<!\d) % (?![sd]|(?:hh?|ll?|z)[dux]) [a-z][a-z_]{3,63}")
# Apple's %#@files@.
APPLE = Syntax("%#@", r"%\#@\w{1,64}@")
# Qt's %1 or %L1, but not the start of %1$s.
QT = Syntax("%", r"%L?\d{1,2}\b (?![$.]\d?[-+\#*.\d]{0,9}[a-zA-Z@])")

# {name}, ${name}, %{name} or #{name}.
BRACES = Syntax("{", r"[$%\#]? \{ [^{}\s]{0,80} \}")
# Fluent's { $name }, and { name } as ICU allows it.
SPACED_BRACES = Syntax("{ ", r"\{ [ ] [$\-]?[\w.\-]{1,64} [ ] \}")
# ICU's and Java's {n, number}, and .NET's {0:d MMM}.
FORMATTED_ARGUMENT = Syntax(
    "{",
    r"""\{ \s{0,9} \w{1,64} \s{0,9} , \s{0,9}
      (?:number|date|time|spellout|ordinal|duration)\b [^{}]{0,80} \}
    | \{ \d{1,2} : [^{}]{1,80} \}
    """,
)
# ICU writes a literal brace between apostrophes.
QUOTED_BRACE = Syntax("'", r"'[{}]'")

# $(ARG1), or i18next's $t(key).
DOLLAR_AND_BRACKETS = Syntax("$", r"\$t?\( [^()]{1,80} \)")
# $name or $name$.
DOLLAR_AND_NAME = Syntax("$", r"(?<!\w) \$[A-Za-z_]\w{0,80}\$?")

_DOLLAR_AND_DIGIT = re.compile(r"(?<![A-Z])\$(\d)")
_AMOUNT = re.compile(
    r"\$\d(?:[.,]?\d|(?:k|m|bn?)\b|[ -](?:thousand|[mb]illion|trillion)\b)", re.IGNORECASE
)


def _numbers_its_arguments(text: str) -> bool:
    """Arguments count up from $1. Any other number after a dollar sign shows that all are money."""
    numbers = sorted({int(digit) for digit in _DOLLAR_AND_DIGIT.findall(text)})
    return numbers == list(range(1, len(numbers) + 1)) and not _AMOUNT.search(text)


# $1, as MediaWiki and browser extensions write it, but not US$1 or a spreadsheet's A$1.
DOLLAR_AND_NUMBER = Syntax("$", r"(?<![A-Z]) \$[1-9]", applies=_numbers_its_arguments)

# Laravel's :name. After a word or a closing tag, a colon is punctuation.
COLON_AND_NAME = Syntax(
    ":",
    rf""": (?<= (?:^|[\s(\["'“‘„«>/\#\-{OPENER_RANGE}]) : ) (?<!</\w{{1,20}}>:)
    [A-Za-z]\w{{1,63}}
    """,
)
# vue-i18n's links to another message: @:key, @.lower:key, @:(key) or @:{'key'}.
LINKED_MESSAGE = Syntax(
    "@", r"@ (?:\.\w{1,20})? : (?: [\w.\-]{0,200}\w | \([\w.\-]{1,200}\) | \{[^{}]{1,200}\} )"
)
