"""An engine that searches for each sentence once, however often it is asked for."""

from typing import NamedTuple

from pipeline.decoding.engine import Engine, Sentences
from pipeline.decoding.search import Hypothesis, Rules


class _Request(NamedTuple):
    source: tuple[int, ...]
    target_prefix: tuple[int, ...]
    beam: int


class _Beam(NamedTuple):
    hypotheses: list[Hypothesis]  # best first
    length_exponent: float  # that they are ranked by


class RememberingEngine(Engine):
    """For scoring, where a sentence comes up alone, with a memory, and at several exponents.

    It keeps the whole beam. The length exponent only ranks the hypotheses that have finished, so
    another one needs no new search.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.config, engine.batch_tokens, engine.unknown_id)
        self._engine, self._beams = engine, dict[_Request, _Beam]()

    def translate_batch(
        self, sources: Sentences, limits: list[int], rules: Rules
    ) -> list[Hypothesis]:
        requests = [_Request(tuple(ids), tuple(rules.prefix), rules.beam) for ids in sources]
        new = {
            request: limit
            for request, limit in zip(requests, limits, strict=True)
            if request not in self._beams
        }
        if new:
            results = self._engine.translate_batch(
                [request.source for request in new],
                list(new.values()),
                rules._replace(wanted=rules.beam),
            )
            for request, best in zip(new, results, strict=True):
                hypotheses = [best._replace(others=()), *best.others]
                self._beams[request] = _Beam(hypotheses, rules.length_exponent)
        return [_best_of(self._beams[request], rules) for request in requests]

    def is_out_of_memory(self, error: Exception) -> bool:
        return self._engine.is_out_of_memory(error)

    def release_memory(self) -> None:
        self._engine.release_memory()


def _best_of(beam: _Beam, rules: Rules) -> Hypothesis:
    ranked = beam.hypotheses
    if rules.length_exponent != beam.length_exponent:
        ranked = sorted(ranked, key=lambda hypothesis: -hypothesis.rank(rules.length_exponent))
    return ranked[0]._replace(others=tuple(ranked[1 : rules.wanted]))
