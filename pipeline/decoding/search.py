"""Greedy and beam search over any decoder.

The bookkeeping is NumPy on a few numbers a hypothesis; the decoder keeps everything large on
its device. A sentence leaves the batch as soon as it is finished.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Scores = NDArray[np.float32]


class Decoding(Protocol):
    """A batch being decoded. Its rows are hypotheses: as many for each sentence, side by side."""

    def step(self, tokens: Ids, position: int, candidates: int) -> tuple[Scores, Ids]:
        """Read one token a row. Returns the likeliest next ones: log-probabilities, then ids."""

    def keep(self, rows: Ids, sentences: Ids | None) -> None:
        """Go on from these rows. `sentences` are those that remain, if any have left."""


class Hypothesis(NamedTuple):
    score: float  # log-probability a token, end-of-sentence included
    ids: list[int]


def output_limit(source_tokens: int, max_positions: int) -> int:
    """The most tokens a translation may have, which cuts endless repetition short."""
    # In steps of 16, so that sentences of similar length share a limit.
    return min(math.ceil((3 * source_tokens + 8) / 16) * 16, max_positions)


def greedy_search(decoding: Decoding, limits: Ids, start_id: int, end_id: int) -> list[list[int]]:
    outputs: list[list[int]] = [[] for _ in limits]
    active, tokens = np.arange(len(limits)), np.full(len(limits), start_id)
    for position in range(limits.max()):
        tokens = decoding.step(tokens, position, 1)[1][:, 0]
        for sentence, token in zip(active.tolist(), tokens.tolist(), strict=True):
            if token != end_id:
                outputs[sentence].append(token)
        going = np.flatnonzero((tokens != end_id) & (position + 1 < limits[active]))
        if len(going) == 0:
            break
        if len(going) < len(active):
            active, tokens = active[going], tokens[going]
            decoding.keep(going, going)
    return outputs


def beam_search(
    decoding: Decoding, limits: Ids, start_id: int, end_id: int, beam: int
) -> list[Hypothesis]:
    """The best hypothesis of each sentence, among the first `beam` to finish."""
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    active = np.arange(len(limits))
    # Every sentence starts from one hypothesis, and has `beam` of them after the first step.
    history = np.full((len(limits), 1), start_id)
    scores = np.zeros(len(limits), np.float32)
    for position in range(limits.max()):
        # One spare candidate a row, since one of them may be the end of the sentence.
        log_probs, tokens = decoding.step(history[:, -1], position, beam + 1)
        totals, tokens, parents = _rank(scores, log_probs, tokens, len(active))
        at_limit = position + 1 >= limits[active]
        ended = tokens == end_id

        for row, rank in zip(*np.nonzero(ended[:, :beam] | at_limit[:, None]), strict=True):
            last = [] if ended[row, rank] else [int(tokens[row, rank])]
            ids = history[parents[row, rank], 1:].tolist() + last
            finished[active[row]].append(Hypothesis(totals[row, rank] / (position + 1), ids))

        going = np.flatnonzero([len(finished[sentence]) < beam for sentence in active])
        if len(going) == 0:
            break
        survivors = going[:, None], np.argsort(ended[going], axis=1, kind="stable")[:, :beam]
        rows, scores = parents[survivors].ravel(), totals[survivors].ravel()
        history = np.column_stack([history[rows], tokens[survivors].ravel()])
        decoding.keep(rows, going if len(going) < len(active) else None)
        active = active[going]
    return [max(hypotheses) for hypotheses in finished]


def _rank(
    scores: Scores, log_probs: Scores, tokens: Ids, sentences: int
) -> tuple[Scores, Ids, Ids]:
    """Each sentence's continuations, best first: their scores, last tokens and parent rows."""
    totals = (scores[:, None] + log_probs).reshape(sentences, -1)
    order = np.argsort(-totals, axis=1, kind="stable")
    order += np.arange(sentences)[:, None] * totals.shape[1]
    return totals.ravel()[order], tokens.ravel()[order], order // tokens.shape[1]


def search(
    decoding: Decoding, limits: Ids, start_id: int, end_id: int, beam: int
) -> list[list[int]]:
    if beam == 1:
        return greedy_search(decoding, limits, start_id, end_id)
    return [best.ids for best in beam_search(decoding, limits, start_id, end_id, beam)]
