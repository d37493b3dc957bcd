"""Decoding an export with CTranslate2. Never imports torch."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import ctranslate2

from pipeline.decoding.engine import Engine, Sentences
from pipeline.decoding.search import Ids
from pipeline.device.names import parse_device_name
from pipeline.errors import UserError
from pipeline.model.config import SHORTLIST_FILE, ModelConfig
from pipeline.tokenizer import Tokenizer

BATCH_TOKENS = 65536
CPU_BATCH_SENTENCES = 32
# A batch is scored against all its sentences' shortlists together, so small ones are faster.
SHORTLIST_BATCH_SENTENCES = 8


class CTranslate2Engine(Engine):
    def __init__(
        self, folder: Path, config: ModelConfig, tokenizer: Tokenizer, device: str, threads: int
    ) -> None:
        super().__init__(config, BATCH_TOKENS, tokenizer.unknown_id)
        self._pieces = tokenizer.pieces
        self._ids = {piece: index for index, piece in enumerate(self._pieces)}
        kind, index = _select_device(device)
        self._shortlist = kind == "cpu" and (folder / SHORTLIST_FILE).exists()
        cpu_batch = SHORTLIST_BATCH_SENTENCES if self._shortlist else CPU_BATCH_SENTENCES
        self._batch_sentences = cpu_batch if kind == "cpu" else 0
        try:
            # A batch for each core is faster than every core on one batch.
            self._translator = ctranslate2.Translator(
                str(folder),
                kind,
                device_index=index,
                inter_threads=threads if kind == "cpu" else 1,
                intra_threads=1,
                max_queued_batches=-1,
            )
        except (RuntimeError, ValueError) as error:
            raise UserError(f"Cannot load the export in {folder}: {error}") from None

    def translate_batch(self, sources: Sentences, limits: Ids, beam: int) -> list[list[int]]:
        # CTranslate2 takes one limit a call, and a sentence's must not depend on its neighbours.
        by_limit = defaultdict(list)
        for index, limit in enumerate(limits.tolist()):
            by_limit[limit].append(index)
        pending: dict[int, Any] = {}
        for limit, indices in by_limit.items():
            results = self._translator.translate_batch(
                # The export adds the end-of-sentence piece itself.
                [[self._pieces[token] for token in sources[index][:-1]] for index in indices],
                beam_size=beam,
                max_batch_size=self._batch_sentences,
                max_input_length=0,
                max_decoding_length=limit,
                use_vmap=self._shortlist,
                asynchronous=True,
            )
            pending.update(zip(indices, results, strict=True))
        return [
            [self._ids[piece] for piece in pending[index].result().hypotheses[0]]
            for index in range(len(sources))
        ]


def _select_device(name: str) -> tuple[str, int]:
    kind, index = parse_device_name(name)
    gpus = ctranslate2.get_cuda_device_count()
    if kind == "auto":
        return "cuda" if gpus else "cpu", 0
    if kind == "mps":
        raise UserError("An export does not run on MPS. Use --device cpu, or the trained model.")
    if kind == "cuda" and index >= gpus:
        raise UserError(
            f"Device {name} is not available: CTranslate2 sees {gpus} GPU(s). "
            "`nmtflow doctor` says why. Or choose the device `cpu`."
        )
    return kind, index
