"""Required terms: finding them in a source, hinting them to the model, and checking their use."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import regex

from pipeline.errors import UserError
from pipeline.formats import read_corpus
from pipeline.formats.discovery import group_files
from pipeline.formats.records import Corpus, Pair
from pipeline.text import languages
from pipeline.text.placeholders import placeholder_spans
from pipeline.vocabulary.tokenizer import SPACE_MARK, Tokenizer

# What a word follows without a space.
_OPENING = regex.compile(r"""(?:[\p{Ps}¿¡]|(?:^|\s)["'\p{Pi}]|\w[-/'’])$""")


class Term(NamedTuple):
    start: int
    end: int
    translation: str


class Hinted(NamedTuple):
    ids: list[int]
    terms: dict[int, str]  # the translation that each marker stands for


class Glossary:
    """A term in lower case matches in any case; one with capitals matches only as written."""

    def __init__(self, terms: Mapping[str, str], source: str, target: str) -> None:
        self._terms, self._spaced_target = terms, languages.uses_spaces(target)
        self._spellings = defaultdict(list)
        for term in terms:
            self._spellings[term.casefold()].append(term)
        # (?p) takes the longest term that starts at a place.
        self._pattern = regex.compile(
            "(?p)" + _whole(r"(?:\L<exact>|(?i:\L<lower>))", languages.uses_spaces(source)),
            exact=list(terms),
            lower=[term for term in terms if term.islower()] or ["\0"],
        )

    @classmethod
    def read(cls, path: Path, source: str, target: str, encoding: str = "utf-8") -> "Glossary":
        terms: dict[str, str] = {}
        for record in read_corpus(
            Corpus(group_files([path], source, target)[0], source, target, encoding)
        ):
            if not isinstance(record, Pair):
                continue
            term, translation = (unicodedata.normalize("NFC", side) for side in record)
            if not (term and translation):
                raise UserError(
                    f"In {path}, {term or translation!r} stands alone. Give both terms."
                )
            if terms.setdefault(term, translation) != translation:
                raise UserError(
                    f"{path} gives {term!r} as both {terms[term]!r} and {translation!r}. Keep one."
                )
        if not terms:
            raise UserError(f"{path} holds no terms. Write a term, a tab and its translation.")
        return cls(terms, source, target)

    def find(self, text: str) -> Iterator[Term]:
        reserved = placeholder_spans(text)
        for match in self._pattern.finditer(text):
            spellings = [s for s in self._spellings.get(match[0].casefold(), ()) if s.islower()]
            term = match[0] if match[0] in self._terms else next(iter(spellings), None)
            if term and not any(start <= match.start() < end for start, end in reserved):
                yield Term(match.start(), match.end(), self._terms[term])

    def uses(self, translation: str, term: Term) -> bool:
        """As whole words, in any case."""
        wanted = _whole(regex.escape(term.translation), self._spaced_target)
        return bool(regex.search(wanted, translation, regex.IGNORECASE))

    def missing(self, source: str, translation: str) -> list[str]:
        return [term.translation for term in self.find(source) if not self.uses(translation, term)]

    def hint(self, text: str, ids: list[int], tokenizer: Tokenizer, room: int) -> Hinted:
        """The text's ids with a hint for each term, as far as the markers and `room` allow."""
        hinted, terms, last_start = list(ids), {}, len(ids)
        marked = list(zip(tokenizer.markers.terms, self.find(text), strict=False))
        for marker, term in reversed(marked):
            before, through = tokenizer.encode([text[: term.start].rstrip(), text[: term.end]])
            end = min(len(through), last_start)
            start = last_start = max(0, min(len(before), end - 1))
            (wanted,) = tokenizer.encode([term.translation], side="target")
            if not self._spaced_target and tokenizer.pieces[wanted[0]] == SPACE_MARK:
                wanted = wanted[1:]
            hint = tokenizer.hint(marker, wanted)
            if len(hinted) + len(hint) - (end - start) < room:
                hinted[start:end], terms[marker] = hint, term.translation
        return Hinted(hinted, terms)

    def fill_in(
        self, ids: list[int], terms: Mapping[int, str], tokenizer: Tokenizer, source: str
    ) -> str:
        """A translation's text, with each term where the model put its marker."""
        (word,) = tokenizer.encode(["a"], side="target")  # decoding drops a space at the start
        text = ""
        for is_marker, run in groupby(ids, terms.__contains__):
            if not is_marker:
                text += tokenizer.decode([*word, *run])[len(tokenizer.decode(word)) :]
                continue
            for term in map(terms.__getitem__, run):
                if term.islower() and source[:1].isupper() and not any(map(str.isalnum, text)):
                    term = term[0].upper() + term[1:]
                text += " " * (self._spaced_target and not _OPENING.search(text)) + term
        return text


def _whole(pattern: str, spaced: bool) -> str:
    return rf"(?<!\w){pattern}(?!\w)" if spaced else pattern
