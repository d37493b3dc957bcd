"""Language tags as people write them: `en`, `eng`, `eN-uS`, `fr_CA`, `German`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import langcodes

from pipeline.errors import UserError

_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", re.IGNORECASE)
_ROLES = dict.fromkeys(["source", "src", "source text", "term", "source term"], 0)
_ROLES |= dict.fromkeys(["target", "tgt", "trg", "target text", "translation", "target term"], 1)
_WITHOUT_SPACES = {"Hans", "Hant", "Hani", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"}


@lru_cache(1024)
def parse(tag: str) -> langcodes.Language | None:
    if not _TAG.fullmatch(tag):
        return None
    try:
        return langcodes.Language.get(tag)
    except ValueError:
        return None


def require(tag: str) -> langcodes.Language:
    if (language := parse(tag)) is None:
        raise UserError(f"{tag!r} is not a language code. Use one such as en, de or pt-BR.")
    return language


@lru_cache(1024)
def matches(found: str, wanted: str) -> bool:
    """Whether text tagged `found` can serve as `wanted`: neither says what the other denies."""
    have, want = parse(found), require(wanted)
    if have is None or have.prefer_macrolanguage().language != want.prefer_macrolanguage().language:
        return False
    if have.territory and want.territory and have.territory != want.territory:
        return False
    both_specific = (have.script or have.territory) and (want.script or want.territory)
    return not both_specific or script(found) == script(wanted)


def tag_of_label(label: str, source: str, target: str) -> str | None:
    """The language that a column heading or a JSON key stands for, if any."""
    name, _, note = label.strip().removesuffix(")").partition(" (")  # "German (de-DE)"
    tag = _tag_of_name(name, source, target) or name
    if note and (noted := parse(note)) and parse(tag) and noted.is_valid() and matches(note, tag):
        return note
    if note and parse(tag) and re.fullmatch("[A-Z]{2}", note):
        return f"{require(tag).language}-{note}"
    return tag if (language := parse(tag)) and language.is_valid() else None


def _tag_of_name(name: str, source: str, target: str) -> str | None:
    """By a role, or by a language's name in English or in either language."""
    from language_data import names  # its tries; its table of every name takes 300 MB
    from language_data.util import data_filename

    if name.casefold() in _ROLES:
        return (source, target)[_ROLES[name.casefold()]]
    wanted = {require(tag).language: tag for tag in (source, target)}
    for told_in in ("en", *wanted):
        if (path := Path(data_filename(f"trie/{told_in}/name_to_language.marisa"))).exists():
            for code in names.load_trie(str(path)).get(names.normalize_name(name), []):
                if (language := parse(code.decode())) and language.language in wanted:
                    return wanted[language.language]
    return None


def choose(found: Iterable[str], wanted: str, where: str) -> list[str]:
    """The tags among those in a file that stand for `wanted`, the closest first."""
    found = sorted(set(found))
    exact = [tag for tag in found if parse(tag) == require(wanted)]
    others = [tag for tag in found if tag not in exact and matches(tag, wanted)]
    if len(set(map(parse, others))) <= 1:
        exact += others
    if exact:
        return exact
    problem = f"several kinds of {wanted}; name one of them" if others else f"no {wanted} text"
    raise UserError(f"{where} has {problem}. Languages found: {', '.join(found) or 'none'}.")


def script(tag: str) -> str:
    """The ISO 15924 code of the script that the tag names, or that the language mostly uses."""
    return require(tag).maximize().script or "Latn"


def uses_spaces(tag: str) -> bool:
    return script(tag) not in _WITHOUT_SPACES
