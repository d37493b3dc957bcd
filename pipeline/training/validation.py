"""Scoring the model on held-out text during training."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from pipeline.dataset import Ids
from pipeline.decoding.torch_engine import TorchEngine
from pipeline.evaluation.scores import corpus_bleu
from pipeline.model.config import ModelInfo
from pipeline.model.transformer import Transformer
from pipeline.tokenizer import Tokenizer
from pipeline.training.gradients import Objective
from pipeline.training.loader import Batch, collate
from pipeline.training.parallel.team import Team
from pipeline.translation.text_translation import TextTranslation


class Validation:
    """Cross-entropy and greedy BLEU. Each process of the team takes its share of the lines."""

    def __init__(
        self,
        model: Transformer,
        tokenizer: Tokenizer,
        info: ModelInfo,
        sources: Sequence[str],
        references: Sequence[Sequence[str]],
        team: Team,
    ) -> None:
        self._model, self._team, self._target = model, team, info.target
        self._translation = TextTranslation(
            TorchEngine(model, tokenizer.unknown_id), tokenizer, info
        )
        share = slice(team.rank, None, team.size)
        self._sources, self._references = sources[share], references
        sides = (
            tokenizer.encode(sources[share]),
            tokenizer.encode(references[0][share], side="target"),
        )
        limit, end = info.config.max_positions - 1, [tokenizer.end_id]
        pairs = [(s[:limit] + end, t[:limit] + end) for s, t in zip(*sides, strict=True)]
        self._pairs = sorted(pairs, key=lambda pair: -max(map(len, pair)))

    def __call__(self, micro_batch_tokens: int) -> tuple[float, float]:
        """BLEU, and the loss a token."""
        self._model.eval()
        total, tokens = np.sum(self._team.gather(self._summed_loss(micro_batch_tokens)), axis=0)
        loss = float(total / tokens)
        bleu = self._bleu() if math.isfinite(loss) else 0.0
        self._model.train()
        return bleu, loss

    def _bleu(self) -> float:
        hypotheses = [""] * len(self._references[0])
        for rank, share in enumerate(self._team.gather(self._translation.texts(self._sources, 1))):
            hypotheses[rank :: self._team.size] = share
        return corpus_bleu(hypotheses, self._references, self._target)

    @torch.no_grad()
    def _summed_loss(self, micro_batch_tokens: int) -> tuple[float, int]:
        model, total, done = self._model, 0.0, 0
        objective = Objective(model, smoothing=0.0)
        while done < len(self._pairs):
            rows = max(1, micro_batch_tokens // max(map(len, self._pairs[done])))
            source, target = map(_end_to_end, zip(*self._pairs[done : done + rows], strict=True))
            parcel = collate(source, target, model.config.start_id, model.device)
            total += objective(Batch.receive(parcel)).item()
            done += rows
        return total, sum(len(target) for _, target in self._pairs)


def _end_to_end(sentences: Sequence[list[int]]) -> tuple[Ids, Ids]:
    return np.concatenate(sentences), np.array([len(sentence) for sentence in sentences])
