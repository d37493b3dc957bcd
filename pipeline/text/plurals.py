"""Which plural forms a language has, by CLDR, and which source form each is translated from."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from pipeline.text import languages

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# 0 comes last, so that it is an example only of a form that is for nothing else.
COUNTS = (*range(1, 200), 0)
_COUNT = re.compile(r"[%#{$]")


@cache
def _rule(tag: str, ordinal: bool = False) -> Any:
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale(languages.require(tag).language or "en")
    except UnknownLocaleError:
        locale = Locale("en")
    return locale.ordinal_form if ordinal else locale.plural_form


def categories(tag: str, ordinal: bool = False) -> dict[str, int | None]:
    """Each with a number that takes it, if a small whole one does."""
    rule = _rule(tag, ordinal)
    names = [name for name in CATEGORIES if name in {*rule.tags, "other"}]
    counts = COUNTS if len(names) > 1 else [5]
    return {name: next((n for n in counts if rule(n) == name), None) for name in names}


def takes_singular(counts: list[int], singular: str, plural: str) -> bool:
    """Russian's form for 1 is also for 21, so `%d file` will do for it, and `one file` not."""
    shows_count = bool(_COUNT.search(singular)) or not _COUNT.search(plural)
    return counts == [1] or (1 in counts and 5 not in counts and shows_count)


def pick_form(forms: Mapping[str, str], category: str, tag: str) -> str:
    """The source's text for one of the categories of the language `tag`."""
    other = forms.get("other") or [*forms.values()][-1]
    counts = [n for n in COUNTS if _rule(tag)(n) == category]
    if category == "one" and not takes_singular(counts, forms.get("one", other), other):
        return other
    return forms.get(category, other)
