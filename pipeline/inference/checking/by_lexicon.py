"""Checks a translation against what the translators of the training text did with each word.

This evidence does not come from the model, so it also catches what the model is sure of.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline.inference.checking.findings import Findings, repeated_phrases
from pipeline.inference.checking.lexicon import Lexicon, Vocabulary, Word

# These were chosen on LibreOffice's validation set. A word without a trace is reported only if
# translators seldom enough left it without one.
MAX_MISS_RATE_OF_LOST = 0.45
MAX_MISS_RATE_OF_INVENTED = 0.2
FAMILIAR_FROM = 3  # times in the training text
MIN_UNTRANSLATED_LETTERS = 3


class Trace(NamedTuple):
    """What the other text has of one word."""

    text: str
    word: Word
    is_traced: bool  # as often as it occurs
    is_copied: bool
    chance: float  # that translators would render it by one of the other text's words
    support: float  # the highest chance that one of the other text's words is rendered by it


class LexicalSigns(NamedTuple):
    """These measure a whole sentence, for its confidence."""

    lost: float = 0.0  # how surprising the source words without a trace are
    unknown: float = 0.0  # the share of source words that the training text lacks
    known_trigrams: float = 0.0  # the share of its runs of three words that it has
    usual_renderings: float = 0.0  # how often translators chose the same words
    support: float = 0.0  # that the source gives to the words of the translation
    shortfall: float = 0.0  # in length


class _Text:
    def __init__(self, words: Sequence[str], vocabulary: Vocabulary) -> None:
        self.counts = Counter(words)
        self.words = {text: vocabulary.look_up(text) for text in self.counts}
        self.counts_by_key: dict[int, int] = {}
        for text, word in self.words.items():
            for key in word.keys:
                self.counts_by_key[key] = self.counts_by_key.get(key, 0) + self.counts[text]

    def has_trace_in(self, other: "_Text", spelling: str, renderings: Iterable[int]) -> bool:
        """`renderings` are the keys of those translations of the word that the other text has."""
        if spelling in other.counts:
            return True
        return sum([other.counts_by_key[key] for key in renderings]) >= self.counts[spelling]

    def has_untraced_word(self, other: "_Text", max_miss_rate: float) -> bool:
        present = other.counts_by_key.keys()
        for spelling, word in self.words.items():
            if word.miss_rate <= max_miss_rate and not spelling.isdigit():
                renderings = word.translations.keys() & present
                if not self.has_trace_in(other, spelling, renderings):
                    return True
        return False


@lru_cache(4)  # a source is compared with one hypothesis after another
def _read_text(words: tuple[str, ...], vocabulary: Vocabulary) -> _Text:
    return _Text(words, vocabulary)


def find_traces(
    source_words: Sequence[str], target_words: Sequence[str], lexicon: Lexicon
) -> tuple[list[Trace], list[Trace]]:
    """Returns a trace for each distinct word of the source, and of the target."""
    source = _read_text(tuple(source_words), lexicon.source)
    target = _read_text(tuple(target_words), lexicon.target)
    source_links, target_links = _links(source, target), _links(target, source)
    return (
        _traces(source, target, source_links, target_links),
        _traces(target, source, target_links, source_links),
    )


def _links(text: _Text, other: _Text) -> dict[str, dict[int, float]]:
    """Gives each word those of its translations that the other text has."""
    present = other.counts_by_key.keys()
    return {
        spelling: {key: word.translations[key] for key in word.translations.keys() & present}
        for spelling, word in text.words.items()
    }


def _traces(
    text: _Text,
    other: _Text,
    links: dict[str, dict[int, float]],
    other_links: dict[str, dict[int, float]],
) -> list[Trace]:
    support_by_key: dict[int, float] = {}
    for chances in other_links.values():
        for key, chance in chances.items():
            if chance > support_by_key.get(key, 0):
                support_by_key[key] = chance
    traces = []
    for spelling, word in text.words.items():
        is_copied = spelling in other.counts
        if is_copied and spelling.isdigit():
            traces.append(Trace(spelling, word, True, is_copied, chance=1.0, support=1.0))
            continue
        chances = links[spelling]
        is_traced = text.has_trace_in(other, spelling, chances)
        support = max([support_by_key.get(key, 0) for key in word.keys])
        traces.append(Trace(spelling, word, is_traced, is_copied, sum(chances.values()), support))
    return traces


def compare(
    source_words: Sequence[str], target_words: Sequence[str], lexicon: Lexicon
) -> tuple[Findings, LexicalSigns]:
    source, target = find_traces(source_words, target_words, lexicon)
    # Numbers have a check of their own.
    source_texts = [trace for trace in source if not trace.text.isdigit()]
    target_texts = [trace for trace in target if not trace.text.isdigit()]
    findings = Findings(
        lost=_without_a_trace(source_texts, MAX_MISS_RATE_OF_LOST),
        invented=_without_a_trace(target_texts, MAX_MISS_RATE_OF_INVENTED),
        repeated=repeated_phrases(source_words, target_words),
        untranslated=tuple(trace.text for trace in source_texts if _is_left_over(trace, lexicon)),
        unfamiliar=tuple(t.text for t in source_texts if t.word.times_seen < FAMILIAR_FROM),
    )
    words = max(1, len(source))
    usual_length = 1 + lexicon.length_ratio * sum(map(len, source_words))
    signs = LexicalSigns(
        lost=sum(-math.log(t.word.miss_rate) for t in source if not t.is_traced) / words,
        unknown=sum(trace.word.times_seen == 0 for trace in source_texts) / words,
        known_trigrams=lexicon.share_of_known_trigrams(source_words),
        usual_renderings=_mean_by_letters(source, [min(1, trace.chance) for trace in source]),
        support=_mean_by_letters(target, [trace.support for trace in target]),
        shortfall=max(0, math.log(usual_length / (1 + sum(map(len, target_words))))),
    )
    return findings, signs


def loses_or_invents(
    source_words: Sequence[str], target_words: Sequence[str], lexicon: Lexicon
) -> bool:
    """Tells whether `compare` would find a lost or an invented word, in a fraction of its time."""
    source = _read_text(tuple(source_words), lexicon.source)
    target = _read_text(tuple(target_words), lexicon.target)
    if source.has_untraced_word(target, MAX_MISS_RATE_OF_LOST):
        return True
    return target.has_untraced_word(source, MAX_MISS_RATE_OF_INVENTED)


def _without_a_trace(traces: list[Trace], max_miss_rate: float) -> tuple[str, ...]:
    return tuple(t.text for t in traces if not t.is_traced and t.word.miss_rate <= max_miss_rate)


def _is_left_over(trace: Trace, lexicon: Lexicon) -> bool:
    """It was copied, though it is a familiar word that translators hardly ever copied."""
    if not trace.is_copied or len(trace.text) < MIN_UNTRANSLATED_LETTERS:
        return False
    in_targets = lexicon.target.look_up(trace.text).times_seen
    return trace.word.times_seen >= FAMILIAR_FROM and 20 * in_targets < trace.word.times_seen


def _mean_by_letters(traces: list[Trace], values: list[float]) -> float:
    """chrF counts letters, so a long word weighs more."""
    total = sum(len(trace.text) * value for trace, value in zip(traces, values, strict=True))
    return total / max(1, sum(len(trace.text) for trace in traces))
