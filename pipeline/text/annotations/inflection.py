"""The forms of a language's words, from simplemma's dictionaries.

A word that the dictionary lacks, or any word of a language that has none, is taken to inflect by
gaining a short ending.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache

from pipeline.text import languages

MAX_GUESSED_ENDING = 2
MIN_GUESSED_STEM = 5  # or "form" would be found in "format"
MAX_LOST_LETTERS = 2  # of a lemma's end, in one of its forms
MAX_ADDED_LETTERS = 5
MIN_PART_OF_COMPOUND = 3
MIN_FORMS_OF_A_VERB = 12
MAX_COMPOUND = 50  # letters
_REMEMBERED_WORDS = 50_000
_WRITE_COMPOUNDS_AS_ONE_WORD = {"da", "de", "et", "fi", "hu", "is", "lb", "nb", "nl", "nn", "sv"}
_DICTIONARY_NAMES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb", "fil": "tl"}


class Inflections:
    """The dictionary is read when it is first needed, and stays compressed in memory."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.has_compounds = language in _WRITE_COMPOUNDS_AS_ONE_WORD
        self.lemmas = lru_cache(_REMEMBERED_WORDS)(self._find_lemmas)
        self.bases = lru_cache(_REMEMBERED_WORDS)(self._find_bases)
        self.forms = lru_cache(_REMEMBERED_WORDS)(self._find_forms)

    def is_form_of(self, word: str, listed: str) -> bool:
        """A listed word that is itself inflected, such as "Blätter", may only gain an ending."""
        if listed.lower() in self.bases(word):
            return True
        if word.isupper() and word == listed.upper():  # capitals have no "ß"
            return True
        has_same_lemma = bool(self.lemmas(word) & self.lemmas(listed))
        return has_same_lemma and word.lower().startswith(listed.lower())

    def is_related(self, word: str, other: str) -> bool:
        """Tells whether both are forms of one word."""
        return bool(self.bases(word) & self.bases(other))

    def may_be_a_verb(self, word: str) -> bool:
        """The dictionary names no word classes, but a verb has many more forms than a noun."""
        if self.language == "de":
            return word.islower()
        return len(self.forms(word)) >= MIN_FORMS_OF_A_VERB

    def find_in_compound(self, word: str, listed: str) -> tuple[int, int] | None:
        """Gives the span of the listed word in a compound, if what surrounds it is words too."""
        if not self.has_compounds or len(listed) < MIN_PART_OF_COMPOUND:
            return None
        forms = {form.lower() for form in self.forms(listed) if self.is_form_of(form, listed)}
        first_parts = {*forms, f"{listed.lower()}s", listed.lower().removesuffix("e")}
        for part in sorted(first_parts, key=lambda part: (-len(part), part)):
            start = word.lower().find(part)
            if start < 0:
                continue
            before, after = word[:start], word[start + len(part) :]
            if not after and part not in forms:
                continue
            if (not before or self._can_start(before)) and (not after or self._can_end(after)):
                return start, start + len(part)
        return None

    def _can_start(self, part: str) -> bool:
        """A first part may have gained a linking "s", or have lost an "e"."""
        if len(part) < MIN_PART_OF_COMPOUND:
            return False
        return any(map(self.lemmas, (part, part.removesuffix("s"), f"{part}e")))

    def _can_end(self, part: str) -> bool:
        return len(part) > MIN_PART_OF_COMPOUND and bool(self.lemmas(part))

    def _find_lemmas(self, word: str) -> frozenset[str]:
        """Gives the word's lemmas in lower case, or none if the dictionary lacks it."""
        first_part, last_part = self._split_off_known_word(word)
        spellings = {last_part.lower(), last_part.capitalize()}
        lemmas = filter(None, map(self._dictionary.get, spellings))
        return frozenset((first_part + lemma).lower() for lemma in lemmas)

    def _find_bases(self, word: str) -> frozenset[str]:
        """Gives the word and all that it may be a form of, in lower case."""
        bases = {word.lower(), *self.lemmas(word)}
        if self.language == "de":
            # The dictionary gives many a plural and many a verb's third person to another lemma.
            bases.add(re.sub("(?<=e)n$", "", word.lower()))
            if self.lemmas(word):
                bases.add(re.sub("(?<=...)e?t$", "en", word.lower()))
        if not self.lemmas(word):
            for length in range(1, MAX_GUESSED_ENDING + 1):
                if len(word) - length >= MIN_GUESSED_STEM:
                    bases.add(word[:-length].lower())
        return frozenset(bases)

    def _find_forms(self, word: str) -> tuple[str, ...]:
        """Lists the word, and then the other forms of its lemma that start much as it does."""
        first_part, last_part = self._split_off_known_word(word)
        if first_part:
            last_part = last_part.capitalize() if word[0].isupper() else last_part
            return (word, *(first_part + form.lower() for form in self.forms(last_part)[1:]))
        lemma = self._dictionary.get(word) or self._dictionary.get(word.lower())
        if not lemma or word.isupper():
            return (word,)
        if self.language == "de" and word.istitle() and word.endswith("e") and word != lemma:
            return (word, f"{word}n")  # the dictionary takes "Spalte" for a form of "Spalt"
        forms = [word]
        if self.language == "de" and word.islower() and word.endswith("en"):
            forms += [form for form in (f"{word[:-2]}t", f"{word[:-1]}t") if self.lemmas(form)][:1]
        for form in self._words_that_start_like(lemma):
            if self._dictionary.get(form) == lemma:
                forms.append(with_capital(form) if word[0].isupper() else form)
        return tuple(dict.fromkeys(forms))

    def _split_off_known_word(self, word: str) -> tuple[str, str]:
        """A compound that the dictionary lacks inflects as its last part does."""
        if self.has_compounds and len(word) <= MAX_COMPOUND:
            last_start = len(word) - MIN_PART_OF_COMPOUND - 1
            for start in (0, *range(MIN_PART_OF_COMPOUND, last_start + 1)):
                part = word[start:]
                is_known = part.lower() in self._dictionary or part.capitalize() in self._dictionary
                if is_known and (start == 0 or self._can_start(word[:start])):
                    return word[:start], part
        return "", word

    def _words_that_start_like(self, lemma: str) -> list[str]:
        """A vowel may change, as in "Blatt" and "Blätter"."""
        stem = lemma[: max(1, len(lemma) - MAX_LOST_LETTERS)]
        letters = ["." if _without_accent(c) in "aeiouy" else re.escape(c) for c in stem]
        longest_ending = MAX_LOST_LETTERS + min(len(lemma), MAX_ADDED_LETTERS)
        pattern = rf"\n({''.join(letters)}\w{{0,{longest_ending}}})(?=\n)"
        return re.findall(pattern, self._words_by_initial.get(_without_accent(lemma[0]), ""))

    @cached_property
    def _words_by_initial(self) -> dict[str, str]:
        """Holds a word on each line, which takes a tenth of the memory of an inverted table."""
        lines: dict[str, bytearray] = defaultdict(lambda: bytearray(b"\n"))
        for word in self._dictionary:
            lines[_without_accent(word[:1])] += f"{word}\n".encode()
        return {initial: lines.pop(initial).decode() for initial in list(lines)}

    @cached_property
    def _dictionary(self) -> Mapping[str, str]:
        """Maps each form to its lemma."""
        from simplemma.strategies.dictionaries import StreamDictionaryFactory
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        name = _DICTIONARY_NAMES.get(self.language, self.language)
        return StreamDictionaryFactory().get_dictionary(name) if name in SUPPORTED_LANGUAGES else {}


def inflections_of(tag: str) -> Inflections:
    """All the glossaries of a process share one dictionary for each language."""
    return _shared_inflections(languages.without_variants(tag))


def with_capital(text: str) -> str:
    return text[:1].upper() + text[1:]


@cache
def _shared_inflections(language: str) -> Inflections:
    return Inflections(language)


@cache
def _without_accent(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[:1]
