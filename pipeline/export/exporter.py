"""An export is trusted only after it has been reloaded and compared with the trained model."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.corpus.prepared import PreparedCorpus, TrainingCorpus
from pipeline.decoding.onnx_extra import importing_onnx
from pipeline.errors import UserError
from pipeline.evaluation.scores import corpus_bleu, score
from pipeline.export.card import write_card
from pipeline.export.ctranslate2_format import write_ctranslate2
from pipeline.export.examples import write_examples
from pipeline.export.shortlist import choose_shortlist
from pipeline.model.config import MEMORY_FILE, SHORTLIST_FILE
from pipeline.model.files import load_model
from pipeline.translation.loading import open_model
from pipeline.translation.text_translation import TextTranslation
from pipeline.vocabulary.dataset import Dataset

log = logging.getLogger(__name__)

AGREEMENT_SENTENCES = 1000
MIN_AGREEMENT = 0.99
# BLEU's noise grows as a test set shrinks below this, and the tolerance grows with it.
FULL_TEST_SET = 1000


class Exporter:
    """Checks on the CPU, where each engine computes in true float32. Methods return metrics."""

    def __init__(
        self,
        model: Path,
        corpus: PreparedCorpus,
        evaluated: Mapping[str, Any],
        max_bleu_drop: float,
        threads: int | None,
        placeholders: Sequence[str] = (),
    ) -> None:
        self._corpus, self._evaluated, self._threads = corpus, evaluated, threads
        self._tolerance, self._trained = max_bleu_drop, self._open(model)
        self._tokenized = "tok:none" in evaluated["signature"]
        self._trained.protect(placeholders)
        info = replace(self._trained.info, placeholders=list(placeholders))
        self._parts = load_model(model), self._trained.tokenizer, info
        self._test, self._valid = corpus.held_out("test"), corpus.held_out("valid")
        self._greedy = self._trained.texts(self._test.sources[:AGREEMENT_SENTENCES], beam=1)

    def ctranslate2(self, folder: Path, scratch: Path, dataset: Dataset) -> dict[str, Any]:
        write_ctranslate2(scratch, *self._parts, "float32")
        metrics = {"float32_agreement": self._agreement(scratch)}
        write_ctranslate2(folder, *self._parts, "int8")
        metrics["valid_bleu"] = choose_shortlist(
            folder, dataset, self._trained.tokenizer, lambda: self._valid_bleu(folder)
        )
        metrics["shortlist"] = (folder / SHORTLIST_FILE).exists()
        return self._finish(folder, "CTranslate2 INT8") | metrics

    def onnx(self, folder: Path) -> dict[str, Any]:
        with importing_onnx():
            from pipeline.export.onnx_format import quantize_onnx, write_onnx

        write_onnx(exact := folder / "float32", *self._parts)
        agreement = self._agreement(exact)
        quantize_onnx(exact, small := folder / "int8", self._trained.tokenizer)
        return {
            "float32_agreement": agreement,
            "float32": self._finish(exact, "ONNX float32"),
            "int8": self._finish(small, "ONNX INT8"),
        }

    def _agreement(self, float32: Path) -> float:
        exported = self._open(float32).texts(self._test.sources[:AGREEMENT_SENTENCES], beam=1)
        differing = [(a, b) for a, b in zip(self._greedy, exported, strict=True) if a != b]
        if (agreement := 1 - len(differing) / len(exported)) < MIN_AGREEMENT:
            raise UserError(
                f"The export is faulty: in float32 it matches the trained model on {agreement:.1%} "
                f"of sentences, under {MIN_AGREEMENT:.0%}. For example, {differing[0][0]!r} became "
                f"{differing[0][1]!r}. The trained model in artifacts/model is not affected."
            )
        return agreement

    def _valid_bleu(self, folder: Path) -> float:
        lines = self._open(folder).texts(self._valid.sources, self._evaluated["beam"])
        bleu = corpus_bleu(lines, self._valid.references, self._corpus.target, self._tokenized)
        return round(bleu.score, 2)

    def _finish(self, folder: Path, kind: str) -> dict[str, Any]:
        """Scores the export, and adds its examples and its card."""
        export, corpus = self._open(folder), self._corpus
        lines = export.texts(self._test.sources, self._evaluated["beam"])
        scores = score(lines, self._test.references, corpus.target, self._tokenized)
        check_bleu(self._evaluated["bleu"], scores.bleu, scores.sentences, self._tolerance)
        write_examples(folder, export, self._trained, self._valid.sources)
        write_card(folder, kind, corpus, self._evaluated, scores)
        size_mb = round(sum(file.stat().st_size for file in folder.iterdir()) / 1e6, 2)
        synthetic = " (synthetic)" if corpus.synthetic else ""
        log.info(f"Exported {size_mb} MB as {kind}: BLEU {scores.bleu:.2f}{synthetic}.")
        return {"bleu": scores.bleu, "chrf": scores.chrf, "size_mb": size_mb}

    def _open(self, folder: Path) -> TextTranslation:
        return open_model(folder, "cpu", self._threads)


def write_memory(folder: Path, corpus: TrainingCorpus) -> None:
    with (folder / MEMORY_FILE).open("w", encoding="utf-8", newline="\n") as file:
        for row in corpus.rows():
            print(json.dumps({"source": row[0], "target": row[1]}, ensure_ascii=False), file=file)


def check_bleu(trained: float, quantized: float, sentences: int, tolerance: float) -> None:
    allowed = tolerance * math.sqrt(max(1, FULL_TEST_SET / sentences))
    if trained - quantized > allowed:
        raise UserError(
            f"The INT8 export scores {quantized:.2f} BLEU against {trained:.2f}, a loss of more "
            f"than the {allowed:.2f} allowed on {sentences} sentences. Train longer, raise "
            "export.max_bleu_drop, or translate with artifacts/model."
        )
