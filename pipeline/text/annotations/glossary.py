"""A list of required terms: reading it, finding its terms in a source, and checking their use."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import regex

from pipeline.errors import UserError
from pipeline.text import languages
from pipeline.text.annotations.gender import head_of, known_gender
from pipeline.text.annotations.inflection import Inflections, inflections_of
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import TAG
from pipeline.text.words import comparable_words

MIN_INFLECTED_LETTERS = 3  # a shorter term is found only as it is listed
_WORD = regex.compile(r"\w+")
_PHRASE = regex.compile(r"\w+(?:[ '’-]\w+)*")  # only such a term has other forms
_STATED_GENDER = re.compile(r"(.+) \(([mfnc])\)")
_GAPS_IN_A_PHRASE = (" ", "\u00a0", "-", "'", "’")

Span = tuple[int, int]
Words = Sequence[regex.Match[str]]


class Term(NamedTuple):
    """A place in a source where a term stands, and the translation that it must get."""

    start: int
    end: int
    translation: str
    is_inflected: bool = False  # the source has another form than the glossary lists


class Glossary:
    """A term in lower case matches in any case; one with capitals matches only with those."""

    def __init__(self, terms: Mapping[str, str], source: str, target: str) -> None:
        self._languages = source, target
        self._translations: dict[str, str] = {}
        self.genders: dict[str, str] = {}  # of the translations that state one
        self._spaced_source = languages.uses_spaces(source)
        self.spaced_target = languages.uses_spaces(target)
        self._source_words = inflections_of(source)
        self.target_words = inflections_of(target)
        for term, translation in terms.items():
            stated = _STATED_GENDER.fullmatch(translation)
            self._translations[term] = stated[1] if stated else translation
            if stated:
                self.genders[stated[1]] = known_gender(stated[2], self.target_words.language, term)

    @classmethod
    def read(cls, path: Path, source: str, target: str) -> "Glossary":
        from pipeline.text.formats.corpora import read_corpus  # brings the readers of every format
        from pipeline.text.formats.discovery import group_files
        from pipeline.text.formats.records import Corpus, Pair

        files = group_files([path], source, target)[0]
        terms: dict[str, str] = {}
        for record in read_corpus(Corpus(files, source, target)):
            if not isinstance(record, Pair):
                continue
            term, translation = (unicodedata.normalize("NFC", side) for side in record)
            if not term or not translation:
                raise UserError(
                    f"In {path}, {term or translation!r} stands alone. Give both terms."
                )
            if term in terms and terms[term] != translation:
                raise UserError(
                    f"{path} gives {term!r} as both {terms[term]!r} and {translation!r}. Keep one."
                )
            terms[term] = translation
        if not terms:
            raise UserError(f"{path} holds no terms. Write a term, a tab and its translation.")
        return cls(terms, source, target)

    def with_literal_terms(self, terms: Mapping[str, str]) -> "Glossary":
        """Adds terms that take the place of its own. An ending such as `(m)` is no gender there."""
        glossary = Glossary({}, *self._languages)
        glossary.genders.update(self.genders)
        for term, translation in self._translations.items():
            if term.lower() not in terms:
                glossary._translations[term] = translation
        glossary._translations.update(terms)
        return glossary

    def find(self, text: str) -> Iterator[Term]:
        """Yields the terms from left to right. None overlaps another, or starts inside a code."""
        words = list(_WORD.finditer(text)) if self._spaced_source else []
        word_at = {word.start(): index for index, word in enumerate(words)}
        # No term may touch one of these positions.
        word_positions = {position for word in words for position in range(*word.span())}
        code_positions: set[int] = set()
        for start, end in STANDARD.find(text):
            code_positions.update(range(start, end))
        previous_end = 0
        for start in range(len(text)):
            if start < previous_end or start - 1 in word_positions or start in code_positions:
                continue
            term = self._listed_term_at(text, start, word_positions)
            inflected = self._inflected_term_at(words, word_at[start]) if start in word_at else None
            if inflected and (term is None or inflected.end > term.end):
                term = inflected
            if term is not None:
                yield term
                previous_end = term.end

    def places(self, text: str, phrase: str) -> list[Span]:
        """Finds a phrase of the target language in any form and case, also inside a compound."""
        if not (self.spaced_target and _PHRASE.fullmatch(phrase)):
            pattern = re.escape(phrase)
            if self.spaced_target:
                pattern = rf"(?<!\w){pattern}(?!\w)"
            return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
        listed, words = _WORD.findall(phrase), list(_WORD.finditer(text))
        spans = []
        for index, word in enumerate(words):
            run = words[index : index + len(listed)]
            if _is_form_of_phrase(run, listed, self.target_words):
                spans.append((word.start(), run[-1].end()))
            elif len(listed) == 1:
                part = self.target_words.find_in_compound(word[0], phrase)
                if part:
                    spans.append((word.start() + part[0], word.start() + part[1]))
        return spans

    def uses(self, translation: str, term: Term) -> bool:
        return bool(self.places(translation, term.translation))

    def is_plural(self, words: str, term: Term) -> bool:
        """The dictionary labels no forms, so any but a word's basic one is taken for a plural."""
        if term.is_inflected:
            return True
        # A German plural, such as "Kästchen", may be its singular too.
        is_german = self.target_words.language == "de"
        may_be_plural = is_german and term.translation.endswith(("er", "el", "en"))
        may_be_plural = may_be_plural or _is_inflected(term.translation, self.target_words)
        return may_be_plural and _is_inflected(words, self._source_words)

    def missing(self, source: str, translation: str) -> list[str]:
        """Lists what the source's terms require, and the translation lacks."""
        return [term.translation for term in self.find(source) if not self.uses(translation, term)]

    def words_of_terms(self, source: str, translation: str) -> set[str]:
        """Gives the words of both texts, in lower case, that belong to the terms that are used."""
        words: set[str] = set()
        for term in self.find(source):
            for start, end in self.places(translation, term.translation):
                words.update(comparable_words(source[term.start : term.end]))
                if self.spaced_target:
                    start, end = whole_words(translation, start, end)
                words.update(comparable_words(translation[start:end]))
        return words

    def _listed_term_at(self, text: str, start: int, word_positions: set[int]) -> Term | None:
        """Looks up one stretch of text for each length, so the glossary's size costs nothing."""
        for length in self._lengths_longest_first:
            end = start + length
            if end > len(text) or end in word_positions:
                continue
            words = text[start:end]
            translation = self._translations.get(words) or self._translations.get(words.lower())
            if translation:
                return Term(start, end, translation)
        return None

    def _inflected_term_at(self, words: Words, index: int) -> Term | None:
        bases = self._source_words.bases(words[index][0])
        entries = {entry for base in bases for entry in self._entries_by_first_word.get(base, [])}
        for entry in sorted(entries, key=lambda entry: (-len(entry), entry)):
            listed = _WORD.findall(entry)
            run = words[index : index + len(listed)]
            if not _is_form_of_phrase(run, listed, self._source_words):
                continue
            spellings = [word[0] for word in run]
            translation = self._translations[entry]
            if all(map(_has_the_capitals_of, spellings, listed)) and self._may_mean(
                spellings, translation
            ):
                is_inflected = " ".join(spellings).lower() != " ".join(listed).lower()
                return Term(run[0].start(), run[-1].end(), translation, is_inflected)
        return None

    def _may_mean(self, words: list[str], translation: str) -> bool:
        """An English noun shares its lemma with a verb, but "formed" is no form of the noun."""
        if self._source_words.language == "en" and words[-1].lower().endswith(("ed", "ing")):
            return self.target_words.may_be_a_verb(translation)
        return True

    @cached_property
    def _lengths_longest_first(self) -> list[int]:
        return sorted({len(term) for term in self._translations}, reverse=True)

    @cached_property
    def _entries_by_first_word(self) -> dict[str, list[str]]:
        entries = defaultdict(list)
        for entry in self._translations:
            if len(entry) >= MIN_INFLECTED_LETTERS and _PHRASE.fullmatch(entry):
                first, *others = _WORD.findall(entry)
                for base in self._source_words.bases(first) if others else [first.lower()]:
                    entries[base].append(entry)
        return entries


def whole_words(text: str, start: int, end: int) -> Span:
    """Widens a span that starts or ends inside a word."""
    while start > 0 and _WORD.match(text[start - 1]):
        start -= 1
    while end < len(text) and _WORD.match(text[end]):
        end += 1
    return start, end


def _is_form_of_phrase(run: Words, listed: list[str], inflections: Inflections) -> bool:
    if len(run) != len(listed):
        return False
    if len(listed) == 1:
        return inflections.is_form_of(run[0][0], listed[0])
    for word, following in pairwise(run):
        if TAG.sub("", word.string[word.end() : following.start()]) not in _GAPS_IN_A_PHRASE:
            return False
    return all(map(inflections.is_related, (word[0] for word in run), listed))


def _is_inflected(phrase: str, inflections: Inflections) -> bool:
    noun = head_of(phrase, inflections.language)
    return bool(inflections.lemmas(noun)) and noun.lower() not in inflections.lemmas(noun)


def _has_the_capitals_of(word: str, listed: str) -> bool:
    pairs = zip(word, listed, strict=False)
    return all(letter.isupper() for letter, listed_letter in pairs if listed_letter.isupper())
