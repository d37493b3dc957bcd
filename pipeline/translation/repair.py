"""Sentences with their matches from the memory: taken as they are, repaired, or left alone."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pipeline.annotations import matches as taught
from pipeline.annotations import placement
from pipeline.annotations.matches import MIN_SIMILARITY, Match, find_changes
from pipeline.model.config import ModelInfo
from pipeline.text.placeholders import STANDARD, lost_numbers
from pipeline.text.provenance import Origin
from pipeline.text.segment import ALONES, CODE, TAG, Kind, tags_differ
from pipeline.text.sentences import Sentence
from pipeline.text.words import comparable_words, overlap
from pipeline.translation.confidence import Signs
from pipeline.translation.patching import repairs
from pipeline.translation.sentence_translation import Result, Search, SentenceTranslation

DRAFTS = 5  # of the beam, each of which is patched into the match
# Among the patched drafts, likeness to the match counts this much beside likeness to the model's.
MATCH_WEIGHT = 10.0


class Answer(NamedTuple):
    result: Result
    origin: Origin = "model"
    signs: Signs = Signs()


class Repair:
    def __init__(self, model: SentenceTranslation, info: ModelInfo) -> None:
        self._model, self._taught = model, taught.NAME in info.annotations
        self._least = info.repairs_from

    def translate(
        self,
        sentences: Sequence[Sentence],
        matches: Sequence[Match | None],
        search: Search,
        more: int,
    ) -> list[Answer]:
        found = {
            n: (sentences[n], match)
            for n, match in enumerate(matches)
            if match and match.similarity >= self._least
        }
        exact = {n: pair for n, pair in found.items() if pair[1].is_exact}
        near = {n: pair for n, pair in found.items() if n not in exact}
        rest = [n for n in range(len(sentences)) if n not in found]
        alone = self._model.translate([sentences[n] for n in rest], search, more)
        answers = {n: _unaided(sentences[n], r) for n, r in zip(rest, alone, strict=True)}
        answers |= zip(exact, self._adopt([*exact.values()], search), strict=True)
        answers |= zip(near, self._mend([*near.values()], search, more), strict=True)
        return [answers[n] for n in range(len(sentences))]

    def _adopt(self, pairs: list[tuple[Sentence, Match]], search: Search) -> list[Answer]:
        """The words stay. The model is only asked where tags and marks go that the unit lacks."""
        sought = [stretch for pair in pairs for stretch in _unplaced(*pair)]
        asked = self._model.ask((q for stretch in sought for q in stretch.questions()), search)
        answers = []
        for sentence, match in pairs:
            source, text, flags = sentence.text, match.target, []
            for start in _lost_marks(sentence, text):
                text = placement.insert(text, source, start, start + 1, asked)
            if TAG.search(source) and not TAG.search(text):
                text, flags = placement.place_tags(text, source, asked), ["tag"]
            flags += ["term"] * self._model.misses_terms(source, text)
            origin: Origin = "memory" if match.is_whole else "repaired"
            answers.append(Answer(Result(text, flags, []), origin, Signs(exact=1.0)))
        return answers

    def _mend(self, pairs: list[tuple[Sentence, Match]], search: Search, more: int) -> list[Answer]:
        sentences, matches = [s for s, _ in pairs], [m for _, m in pairs]
        changes = [find_changes(match.source, sentence.text) for sentence, match in pairs]
        words = (text for some in changes for change in some for text in (change.gone, change.new))
        asked = self._model.ask(words, search)
        passes = [self._model.translate(sentences, search, max(more, DRAFTS - 1))]
        if self._taught:
            passes.append(self._model.translate(sentences, search, DRAFTS - 1, matches))
        answers = []
        for (sentence, match), changed, *results in zip(pairs, changes, *passes, strict=True):
            drafts = [t for r in results for t in (r.text, *r.alternatives[: DRAFTS - 1])]
            patched = repairs(match.target, drafts, changed, asked)
            sound = [text for text in patched if self._is_sound(text, sentence, match, results[0])]
            answers.append(_best(sound, drafts, match, _unaided(sentence, results[0]), more))
        return answers

    def _is_sound(self, text: str, sentence: Sentence, match: Match, own: Result) -> bool:
        source = sentence.text
        return (
            _has_the_same_codes(text, own.text)
            and _has_the_right_numbers(text, source, match)
            and ("term" in own.flags or not self._model.misses_terms(source, text))
        )


def _best(sound: list[str], drafts: list[str], match: Match, alone: Answer, more: int) -> Answer:
    """The closer the match, the more it counts against what the drafts agree on."""
    own, trust = alone.result, MATCH_WEIGHT * (match.similarity - MIN_SIMILARITY)

    def support(text: str) -> float:
        return fmean(overlap(text, draft) for draft in drafts)

    text = max(sound, key=lambda t: support(t) + trust * overlap(t, match.target), default=None)
    if text is None:
        return alone._replace(result=own._replace(alternatives=own.alternatives[:more]))
    others = [t for t in dict.fromkeys([own.text, *own.alternatives]) if t != text][:more]
    signs = alone.signs._replace(
        similarity=match.similarity, kept=overlap(text, match.target), agreement=support(text)
    )
    return Answer(own._replace(text=text, alternatives=others), "repaired", signs)


def _unaided(sentence: Sentence, result: Result) -> Answer:
    words = map(comparable_words, (sentence.text, result.text))
    return Answer(result, "model", Signs.of_model(result.score, *words))


def _lost_marks(sentence: Sentence, text: str) -> list[int]:
    lost = (code for code in re.finditer(f"[{ALONES}]", sentence.text) if code[0] not in text)
    return [code.start() for code in lost if sentence.segment.code(code[0]).kind is Kind.MARK]


def _unplaced(sentence: Sentence, match: Match) -> list[placement.Sought]:
    source, text = sentence.text, match.target
    before = (placement.word_before(source, start) for start in _lost_marks(sentence, text))
    return [
        *filter(None, before),
        *([] if TAG.search(text) else placement.tag_spans(source).values()),
    ]


def _has_the_same_codes(text: str, sound: str) -> bool:
    """No tag or placeholder of the request is lost, and none of the match's is left."""
    alone = (CODE.findall(TAG.sub("", side)) for side in (text, sound))
    return (
        not tags_differ(text, sound)
        and next(alone) == next(alone)
        and len(STANDARD.find(CODE.sub(" ", text))) <= len(STANDARD.find(CODE.sub(" ", sound)))
        and bool(CODE.sub("", text).strip())
    )


def _has_the_right_numbers(text: str, source: str, match: Match) -> bool:
    """Where the translator rewrote a number that the request shares, as in a date, that holds."""
    lost, added = Counter(lost_numbers(source, text)), Counter(lost_numbers(text, source))
    dropped = Counter(lost_numbers(match.source, match.target))
    written = Counter(lost_numbers(match.target, match.source))
    return not (lost or added) or (lost, added) == (dropped, written)
