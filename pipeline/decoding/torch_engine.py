"""Decoding with the trained model itself."""

from collections.abc import Callable

import torch
from torch import Tensor

from pipeline.decoding.engine import Engine, Sentences
from pipeline.decoding.search import Ids, Scores, search
from pipeline.device.memory import Parcel, is_out_of_memory, release_memory
from pipeline.model.packing import Packed, pack_sentences
from pipeline.model.transformer import KVCache, Transformer

CPU_BATCH_TOKENS = 4096
GPU_BATCH_TOKENS = 65536


class TorchDecoding:
    def __init__(
        self, model: Transformer, sources: Sentences, banned_ids: Callable[[int], list[int]]
    ) -> None:
        self._model, self._banned_ids = model, banned_ids
        source = Packed(*Parcel(pack_sentences(sources), model.device).send())
        self._mask = source.key_mask()
        self._caches = [KVCache(memory) for memory in model.encode(source)]

    def log_probabilities(self, tokens: Ids, position: int) -> Tensor:
        model = self._model
        place = self._mask.new_full((1,), position, dtype=torch.int64)
        logits = model.logits(model.step(self._send(tokens), place, self._caches, self._mask))
        for banned in self._banned_ids(position):
            logits[:, banned] = -torch.inf
        return logits.log_softmax(1, dtype=torch.float32)

    def step(self, tokens: Ids, position: int, candidates: int) -> tuple[Scores, Ids]:
        scores, ids = self.log_probabilities(tokens, position).topk(candidates)
        return scores.cpu().numpy(), ids.cpu().numpy()

    def keep(self, rows: Ids, sentences: Ids | None) -> None:
        kept_rows = self._send(rows)
        for cache in self._caches:
            cache.past = cache.past.index_select(1, kept_rows)
        if sentences is not None:
            kept = self._send(sentences)
            self._mask = self._mask.index_select(0, kept)
            for cache in self._caches:
                cache.memory = cache.memory.index_select(1, kept)

    def _send(self, ids: Ids) -> Tensor:
        return torch.from_numpy(ids).to(self._model.device)


class TorchEngine(Engine):
    def __init__(self, model: Transformer, unknown_id: int) -> None:
        on_cpu = model.device.type == "cpu"
        super().__init__(model.config, CPU_BATCH_TOKENS if on_cpu else GPU_BATCH_TOKENS, unknown_id)
        self._model = model

    @torch.inference_mode()
    def translate_batch(self, sources: Sentences, limits: Ids, beam: int) -> list[list[int]]:
        decoding = TorchDecoding(self._model, sources, self.banned_ids)
        return search(decoding, limits, self.config.start_id, self.config.end_id, beam)

    def is_out_of_memory(self, error: Exception) -> bool:
        return is_out_of_memory(error)

    def release_memory(self) -> None:
        release_memory(self._model.device)
