"""Each training sentence's nearest other one in the training text, to teach repair with."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.annotations.matches import Match
from pipeline.corpus.prepared import TrainingCorpus
from pipeline.corpus.training_index import index_of, units_of
from pipeline.memory.units import Unit
from pipeline.text.directions import Direction
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import Segment

log = logging.getLogger(__name__)

# With fewer pairs a model does not learn it.
MIN_PAIRS = 10_000
# Beyond this, those lessons would be lost among the other pairs.
HUGE_PAIRS = 1_000_000
# It is worth teaching if this share of the pairs has a match that close.
ENOUGH_SHARE, CLOSE = 0.15, 0.7
SAMPLE = 1000


class NearMatches:
    """Held-out text is not in the training text, so it is never found."""

    def __init__(self, corpus: TrainingCorpus, indexes: Path | None = None) -> None:
        self._corpus, self._index = corpus, index_of(corpus, indexes)

    def close_share(self) -> float:
        found = [self._nearest(unit) for unit in units_of(self._corpus, SAMPLE)]
        return sum(bool(match and match.similarity >= CLOSE) for match in found) / len(found)

    def lessons(self) -> Iterator[tuple[str, str, Match]]:
        """A sentence at a time where a pair can be cut, as in a request."""
        for whole in units_of(self._corpus):
            for unit in [*whole.sentences()] or [whole]:
                if match := self._nearest(unit):
                    yield unit.texts[-2], unit.texts[-1], match

    def _nearest(self, unit: Unit) -> Match | None:
        """Never one with the same words, so never the pair itself."""
        others = (near for near in self._index.near(unit.words) if near.similarity < 1)
        if not (best := next((n for n in others if not _holds(n.unit, unit)), None)):
            return None
        texts = best.unit.texts[-2:] if len(unit.texts) > 2 else best.unit.texts[:2]
        source, target = (STANDARD.recognise(Segment.plain(text)).text for text in texts)
        return Match(source, target, best.similarity)


def worth_teaching(
    corpora: Sequence[TrainingCorpus], indexes: Path | None = None
) -> dict[Direction, NearMatches]:
    """For every direction if for any, since the manifest says so of the whole model."""
    near = {
        c.direction: NearMatches(c, indexes) for c in corpora if MIN_PAIRS <= c.pairs <= HUGE_PAIRS
    }
    if not near:
        return {}
    share = max(one.close_share() for one in near.values())
    outcome = "so the model will learn to" if share >= ENOUGH_SHARE else "too few to teach it to"
    log.info(f"{share:.0%} of the pairs have a close match, {outcome} repair a memory's matches.")
    if share < ENOUGH_SHARE:
        return {}
    return {c.direction: near.get(c.direction) or NearMatches(c, indexes) for c in corpora}


def _holds(one: Unit, other: Unit) -> bool:
    """A sentence and the unit that it was cut from."""
    short, long = sorted((one, other), key=lambda unit: len(unit.texts[0]))
    return not short.is_whole and all(short.texts[n] in long.texts[n] for n in (0, 1))
