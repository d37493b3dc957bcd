"""Sentences with their matches from the memory: taken as they are, repaired, or left alone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.annotations import matches as taught
from pipeline.annotations import placement
from pipeline.annotations.matches import Match, find_changes
from pipeline.model.config import ModelInfo
from pipeline.text.placeholders import STANDARD, lost_numbers
from pipeline.text.provenance import Origin
from pipeline.text.segment import ALONES, CODE, TAG, Kind, parents
from pipeline.text.sentences import Sentence
from pipeline.text.words import comparable_words, overlap
from pipeline.translation.confidence import Signs
from pipeline.translation.patching import patch
from pipeline.translation.sentence_translation import Result, Search, SentenceTranslation


class Answer(NamedTuple):
    result: Result
    origin: Origin = "model"
    signs: Signs = Signs()


class Repair:
    def __init__(self, model: SentenceTranslation, info: ModelInfo) -> None:
        self._model, self._taught = model, taught.NAME in info.annotations

    def translate(
        self,
        sentences: Sequence[Sentence],
        matches: Sequence[Match | None],
        search: Search,
        more: int,
    ) -> list[Answer]:
        found = {n: (sentences[n], match) for n, match in enumerate(matches) if match}
        exact = {n: pair for n, pair in found.items() if pair[1].is_exact}
        near = {n: pair for n, pair in found.items() if n not in exact}
        rest = [n for n in range(len(sentences)) if n not in exact]
        alone = self._model.translate([sentences[n] for n in rest], search, more)
        answers = {n: _unaided(sentences[n], r) for n, r in zip(rest, alone, strict=True)}
        answers |= zip(exact, self._adopt([*exact.values()], search), strict=True)
        for n, candidates in zip(near, self._candidates(near, answers, search), strict=True):
            answers[n] = self._choose(*near[n], answers[n], candidates, more)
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

    def _candidates(
        self, near: dict[int, tuple[Sentence, Match]], alone: dict[int, Answer], search: Search
    ) -> list[list[Result]]:
        sentences, matches = [s for s, _ in near.values()], [m for _, m in near.values()]
        earlier = [Sentence(match.source, sentence.segment) for sentence, match in near.values()]
        changes = [find_changes(match.source, sentence.text) for sentence, match in near.values()]
        asked = self._model.ask(
            (t for some in changes for c in some for t in (c.gone, c.new)), search
        )
        found = []
        for n, old, changed in zip(
            near, self._model.translate(earlier, search, 0), changes, strict=True
        ):
            own = alone[n].result
            found.append(
                [own._replace(text=patch(near[n][1].target, old.text, own.text, changed, asked))]
            )
        if self._taught:
            shown = self._model.translate(sentences, search, 0, matches)
            found = [[result, *others] for result, others in zip(shown, found, strict=True)]
        return found

    def _choose(
        self, sentence: Sentence, match: Match, alone: Answer, candidates: list[Result], more: int
    ) -> Answer:
        own, source = alone.result, sentence.text
        sound = [
            candidate
            for candidate in candidates
            if _has_the_same_codes(candidate.text, own.text)
            and not (self._model.misses_terms(source, candidate.text) > ("term" in own.flags))
        ]
        if not sound:
            return alone
        text = sound[0].text
        others = [t for t in dict.fromkeys([own.text, *own.alternatives]) if t != text][:more]
        signs = alone.signs._replace(
            similarity=match.similarity,
            kept=overlap(text, match.target),
            agreement=overlap(text, own.text),
        )
        return Answer(sound[0]._replace(alternatives=others), "repaired", signs)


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
    """No tag, placeholder or number of the request is lost, and none of the match's is left."""
    alone = (CODE.findall(TAG.sub("", side)) for side in (text, sound))
    return (
        sorted(TAG.findall(text)) == sorted(TAG.findall(sound))
        and parents(text) == parents(sound)
        and next(alone) == next(alone)
        and not (lost_numbers(text, sound) or lost_numbers(sound, text))
        and len(STANDARD.find(CODE.sub(" ", text))) <= len(STANDARD.find(CODE.sub(" ", sound)))
        and bool(CODE.sub("", text).strip())
    )
