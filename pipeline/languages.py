"""Language tags as people write them: `en`, `eng`, `eN-uS`, `fr_CA`, `German`."""

import re
from collections.abc import Iterable
from functools import lru_cache

import langcodes

from pipeline.errors import UserError

_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", re.IGNORECASE)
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
    tag = _labels(source, target).get(name.casefold(), name)
    if note and (noted := parse(note)) and parse(tag) and noted.is_valid() and matches(note, tag):
        return note
    if note and parse(tag) and re.fullmatch("[A-Z]{2}", note):
        return f"{require(tag).language}-{note}"
    return tag if (language := parse(tag)) and language.is_valid() else None


@lru_cache
def _labels(source: str, target: str) -> dict[str, str]:
    labels = {"source": source, "src": source, "target": target, "tgt": target, "trg": target}
    labels |= {"source text": source, "target text": target, "translation": target}
    labels |= {"term": source, "source term": source, "target term": target}
    for tag in (source, target):
        language = langcodes.Language.make(language=require(tag).language)
        labels |= {
            language.display_name(told_in).casefold(): tag for told_in in ("en", source, target)
        }
    return labels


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
