"""Language tags as people write them: `en`, `eng`, `eN-uS`, `fr_CA`, `German`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import langcodes
import regex

from pipeline.errors import MissingLanguageError, UserError

_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", re.IGNORECASE)
# These words in a column heading say which side it holds, and not which language.
_SOURCE_WORDS = {"source", "src", "original"}
_TARGET_WORDS = {"target", "tgt", "trg", "translation", "translated"}
# These say neither.
_FILLER_WORDS = {"text", "term", "string", "sentence", "segment"}
# gettext names a script with a modifier, as in sr@latin.
_GETTEXT_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva", "arabic": "Arab"}
# Unicode knows these ISO 15924 codes as several scripts, or by another name.
_UNICODE_SCRIPTS = {
    "Hans": ["Hani"],
    "Hant": ["Hani"],
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hang", "Hani"],
    "Aran": ["Arab"],
}
_UNSPACED_SCRIPTS = {"Hans", "Hant", "Hani", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"}
_RIGHT_TO_LEFT_SCRIPTS = {
    "Adlm", "Arab", "Aran", "Armi", "Avst", "Gara", "Hebr", "Mand", "Mend", "Nkoo", "Phnx", "Rohg",
    "Samr", "Syrc", "Syre", "Syrj", "Syrn", "Thaa", "Yezi",
}  # fmt: skip


@lru_cache(1024)
def parse(tag: str) -> langcodes.Language | None:
    """Returns None if the text is not a language tag."""
    code, _, modifier = tag.partition("@")
    if not _TAG.fullmatch(code):
        return None
    script_code = _GETTEXT_SCRIPTS.get(modifier.lower())
    try:
        language = langcodes.Language.get(code)
        if script_code:
            language = language.update_dict({"script": script_code})
    except ValueError:
        return None
    return language


def require(tag: str) -> langcodes.Language:
    language = parse(tag)
    if language is None:
        raise UserError(f"{tag!r} is not a language code. Use one such as en, de or pt-BR.")
    return language


@lru_cache(1024)
def matches(tag: str, wanted: str) -> bool:
    """Tells whether text with the first tag can serve as `wanted`.

    A tag that names no script, such as plain `zh`, is taken to be in its usual one.
    """
    return may_be(tag, wanted) and script(tag) == script(wanted)


@lru_cache(1024)
def may_be(tag: str, wanted: str) -> bool:
    """Is like `matches`, but a file that is only tagged `zh` may hold either script."""
    language = parse(tag)
    wanted_language = require(wanted)
    if language is None or _macrolanguage(language) != _macrolanguage(wanted_language):
        return False
    territory = language.territory
    if territory and wanted_language.territory and territory != wanted_language.territory:
        return False
    if language.script or territory:
        return script(tag) == script(wanted)
    return True


def is_same_language(tag: str, other: str) -> bool:
    """Compares two tags without their regions and scripts."""
    return _macrolanguage(require(tag)) == _macrolanguage(require(other))


def without_variants(tag: str) -> str:
    """Returns the code of the language alone, without a script or a region."""
    return require(tag).language or tag


def _macrolanguage(language: langcodes.Language) -> str | None:
    code = language.prefer_macrolanguage().language
    return "nb" if code == "no" else code  # text tagged as Norwegian is Bokmål in practice


def tag_of_label(label: str, source: str, target: str) -> str | None:
    """Returns the language that a column heading or a JSON key stands for, if any."""
    # A note in brackets may make it more exact: "German (de-DE)", or "German (CH)".
    heading, _, note = label.strip().removesuffix(")").partition(" (")
    tag = _tag_of_heading(heading, source, target) or heading
    language = parse(tag)
    if language is None:
        return None
    noted_language = parse(note)
    if noted_language and noted_language.is_valid() and may_be(tag, note):
        return note
    if re.fullmatch("[A-Z]{2}", note):
        return f"{language.language}-{note}"
    return tag if language.is_valid() else None


def _tag_of_heading(heading: str, source: str, target: str) -> str | None:
    """Understands a heading that names a language, such as "German text", or else a side."""
    words = [word for word in re.split(r"[\s_]+", heading.casefold()) if word]
    other_words = _SOURCE_WORDS | _TARGET_WORDS | _FILLER_WORDS
    language_name = " ".join(word for word in words if word not in other_words)
    if not language_name:
        return _tag_of_side(words, source, target)
    wanted_tags = {require(tag).language: tag for tag in (source, target)}
    if len(words) > 1 and language_name in wanted_tags:  # as in text_en
        return language_name
    # The name may be in English, or in either of the wanted languages.
    for written_in in ("en", *wanted_tags):
        for code in _codes_of_name(language_name, written_in):
            language = parse(code)
            if language is None:
                continue
            if language.language in wanted_tags:
                return wanted_tags[language.language]
            # Only the major languages count otherwise, since many words name some small one.
            if len(code) == 2:
                return code
    return None


def _tag_of_side(words: list[str], source: str, target: str) -> str | None:
    for word in words:
        if word in _SOURCE_WORDS:
            return source
        if word in _TARGET_WORDS:
            return target
    return source if words == ["term"] else None  # a glossary's first column


def _codes_of_name(language_name: str, written_in: str | None) -> list[str]:
    # This reads language_data's tries directly, since its table of every name takes 300 MB.
    from language_data import names
    from language_data.util import data_filename

    path = Path(data_filename(f"trie/{written_in}/name_to_language.marisa"))
    if not path.exists():
        return []
    codes = names.load_trie(str(path)).get(names.normalize_name(language_name), [])
    return [code.decode() for code in codes]


def name(tag: str) -> str:
    """Returns the language's name in English."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(str(require(tag)), sep="-").english_name or tag
    except (UnknownLocaleError, ValueError):
        return require(tag).display_name()


def choose(tags_in_file: Iterable[str], wanted: str, where: str) -> list[str]:
    """Returns the tags, among those in a file, that stand for `wanted`. The closest come first.

    Variants of the language count only if the file has just one. `where` names the file.
    """
    tags = sorted(set(tags_in_file))
    exact = [tag for tag in tags if parse(tag) == require(wanted)]
    variants = [tag for tag in tags if tag not in exact and may_be(tag, wanted)]
    if len({parse(tag) for tag in variants}) == 1:
        return exact + variants
    if exact:
        return exact
    listing = f"Languages found: {', '.join(tags) or 'none'}."
    if variants:
        raise UserError(f"{where} has several kinds of {wanted}; name one of them. {listing}")
    raise MissingLanguageError(f"{where} has no {wanted} text. {listing}")


def script(tag: str) -> str:
    """Returns the ISO 15924 code of the script that the tag names, or else of the usual one."""
    code = require(tag).maximize().script or "Latn"
    return "Kore" if code == "Hang" else code  # Korean is written in one way, under two names


def letters(tag: str) -> str:
    """Returns the language's script as classes to put inside the brackets of a `regex` pattern.

    The result is empty if Unicode does not know the script.
    """
    code = script(tag)
    unicode_scripts = _UNICODE_SCRIPTS.get(code, [code])
    classes = "".join(rf"\p{{scx={unicode_script}}}" for unicode_script in unicode_scripts)
    try:
        regex.compile(classes)
    except regex.error:
        return ""
    return classes


def uses_spaces(tag: str) -> bool:
    return script(tag) not in _UNSPACED_SCRIPTS


def is_right_to_left(tag: str) -> bool:
    return script(tag) in _RIGHT_TO_LEFT_SCRIPTS
