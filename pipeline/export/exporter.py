"""An export is trusted only after it has been reloaded and compared with the trained model."""

import json
import logging
import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.corpus.dataset import Dataset
from pipeline.corpus.prepared import HeldOut, PreparedCorpus, TrainingCorpus
from pipeline.corpus.teaching.summary import TeacherSummary
from pipeline.errors import UserError
from pipeline.evaluation.by_direction import combine_directions, metrics_for_direction
from pipeline.evaluation.remembering import RememberingEngine
from pipeline.evaluation.scores import Scores, corpus_bleu, score
from pipeline.evaluation.sequential import loses_at_most
from pipeline.export.agreement import check_agreement
from pipeline.export.beside_teacher import size_in_megabytes
from pipeline.export.card import write_card
from pipeline.export.ctranslate2_format import write_ctranslate2
from pipeline.export.shortlist import MAX_BLEU_DROP, choose_shortlist
from pipeline.inference.checking.lexicon import LEXICON_FILE
from pipeline.inference.engines.onnx_extra import importing_onnx
from pipeline.inference.examples import write_examples
from pipeline.inference.loading import Model, open_model
from pipeline.inference.manifest import MEMORY_FILE, SHORTLIST_FILE, ModelInfo, Tuning
from pipeline.inference.translator import Translator
from pipeline.model.files import load_model
from pipeline.text.directions import Direction

log = logging.getLogger(__name__)

# BLEU's noise grows as a test set shrinks below this, and the tolerance grows with it.
FULL_TEST_SET = 1000


class Exporter:
    """Writes exports and checks them on the CPU, where each engine computes in true float32.

    `evaluated` has the trained model's metrics. Each public method returns those of its export.
    """

    def __init__(
        self,
        model: Path,
        corpora: Sequence[PreparedCorpus],
        evaluated: Mapping[str, Any],
        max_bleu_drop: float,
        threads: int | None,
        placeholders: Sequence[str],
        tuning: Tuning,
        teacher: TeacherSummary | None = None,
    ) -> None:
        self._teacher = teacher
        self._lexicon_file = model / LEXICON_FILE
        self._corpora = corpora
        self._evaluated = evaluated
        self._max_bleu_drop = max_bleu_drop
        self._threads = threads
        self._placeholders = placeholders
        self._tokenized = "tok:none" in evaluated["signature"]
        self._trained = self._open_directions(model)
        self._tokenizer = self._trained[0].tokenizer
        info = ModelInfo.load(model).tuned(tuning)
        self._info = replace(info, placeholders=list(placeholders))
        self._transformer = load_model(model)

    def ctranslate2(self, folder: Path, scratch: Path, dataset: Dataset) -> dict[str, Any]:
        """Checks the conversion with a float32 copy in `scratch`, then writes the INT8 export."""
        write_ctranslate2(scratch, self._transformer, self._tokenizer, self._info, "float32")
        agreement = self._check_agreement(scratch)
        write_ctranslate2(folder, self._transformer, self._tokenizer, self._info, "int8")
        self._add_lexicon(folder)
        self._add_shortlist(folder, dataset)
        metrics = self._finish(folder, "CTranslate2 INT8")
        metrics["float32_agreement"] = agreement
        metrics["shortlist"] = (folder / SHORTLIST_FILE).exists()
        return metrics

    def onnx(self, folder: Path) -> dict[str, Any]:
        with importing_onnx():
            from pipeline.export.onnx_format import quantize_onnx, write_onnx
        float32_folder = folder / "float32"
        int8_folder = folder / "int8"
        write_onnx(float32_folder, self._transformer, self._tokenizer, self._info)
        agreement = self._check_agreement(float32_folder)
        quantize_onnx(float32_folder, int8_folder, self._tokenizer)
        self._add_lexicon(int8_folder)
        return {
            "float32_agreement": agreement,
            "float32": self._finish(float32_folder, "ONNX float32"),
            "int8": self._finish(int8_folder, "ONNX INT8"),
        }

    def _add_lexicon(self, folder: Path) -> None:
        if self._lexicon_file.exists():  # a model of format version 4 or earlier has none
            shutil.copyfile(self._lexicon_file, folder / LEXICON_FILE)

    def _check_agreement(self, float32_folder: Path) -> float:
        """Refuses an export that translates otherwise than the trained model.

        Returns the share of sentences that match, in the direction where it is lowest.
        """
        self._add_lexicon(float32_folder)  # it chooses among a beam's candidates
        exports = self._open_directions(float32_folder)
        return min(
            self._check_direction(trained, export, corpus)
            for trained, export, corpus in zip(self._trained, exports, self._corpora, strict=True)
        )

    def _check_direction(self, trained: Model, export: Model, corpus: PreparedCorpus) -> float:
        return check_agreement(
            partial(self._translate, trained, beam=1),
            partial(self._translate, export, beam=1),
            corpus.held_out("test").sources,
            corpus.direction,
        ).share

    def _add_shortlist(self, folder: Path, dataset: Dataset) -> None:
        """An engine reads the shortlist as it is opened, so each list needs the export reopened."""
        without_list = self._open_directions(folder)

        def is_harmless() -> bool:
            with_list = self._open_directions(folder)
            directions = zip(without_list, with_list, self._corpora, strict=True)
            return all(
                self._loses_little(usual, shortlisted, corpus)
                for usual, shortlisted, corpus in directions
            )

        choose_shortlist(folder, dataset, self._tokenizer, self._info, is_harmless)

    def _loses_little(self, usual: Model, shortlisted: Model, corpus: PreparedCorpus) -> bool:
        def bleu(model: Model, text: HeldOut) -> float:
            lines = self._translate(model, text.sources, self._evaluated["beam"])
            return corpus_bleu(lines, text.references, corpus.target, self._tokenized).score

        return loses_at_most(
            MAX_BLEU_DROP,
            usual=lambda text: bleu(usual, text),
            changed=lambda text: bleu(shortlisted, text),
            text=corpus.held_out("valid"),
        )

    def _finish(self, folder: Path, kind: str) -> dict[str, Any]:
        """Checks the export's scores, and adds its examples and its card."""
        exports = self._open_directions(folder)
        scores = self._score_test_sets(exports)
        for direction, exported in scores.items():
            trained_bleu = metrics_for_direction(self._evaluated, direction)["bleu"]
            where = f" from {direction}"
            check_bleu(trained_bleu, exported.bleu, exported.sentences, self._max_bleu_drop, where)

        sources = [corpus.held_out("valid").sources for corpus in self._corpora]
        write_examples(folder, zip(exports, self._trained, sources, strict=True))
        write_card(folder, kind, self._corpora, self._evaluated, scores, self._teacher)

        metrics = combine_directions(
            {
                direction: {"bleu": exported.bleu, "chrf": exported.chrf}
                for direction, exported in scores.items()
            }
        )
        metrics["size_mb"] = size_in_megabytes(folder)
        self._log_export(kind, metrics["size_mb"], metrics["bleu"])
        return metrics

    def _score_test_sets(self, exports: Sequence[Model]) -> dict[Direction, Scores]:
        scores = {}
        for export, corpus in zip(exports, self._corpora, strict=True):
            text = corpus.held_out("test")
            lines = self._translate(export, text.sources, self._evaluated["beam"])
            scores[corpus.direction] = score(lines, text.references, corpus.target, self._tokenized)
        return scores

    def _log_export(self, kind: str, size_mb: float, bleu: float) -> None:
        note = ""
        if self._evaluated["synthetic"]:
            note += " (synthetic)"
        if self._evaluated.get("against_teacher"):
            note += " against the teacher"
        if len(self._corpora) > 1:
            note += " on average"
        log.info("Exported %s MB as %s: BLEU %.2f%s.", size_mb, kind, bleu, note)

    def _open_directions(self, folder: Path) -> list[Model]:
        """Opens the model once, and returns a view of it for each direction."""
        model = open_model(folder, "cpu", self._threads)
        return model._replace(engine=RememberingEngine(model.engine)).each_direction()

    def _translate(self, model: Model, sources: Sequence[str], beam: int) -> list[str]:
        translator = Translator(model, beam=beam, placeholders=self._placeholders, log_flags=False)
        return translator.translate(sources)


def write_memory(folder: Path, corpora: Sequence[TrainingCorpus]) -> None:
    """Writes the training pairs into an export. Several directions name their languages."""
    with (folder / MEMORY_FILE).open("w", encoding="utf-8", newline="\n") as file:
        for corpus in corpora:
            if corpus.backwards:
                continue
            if len(corpora) > 1:
                source_key, target_key = corpus.direction
            else:
                source_key, target_key = "source", "target"
            for source, target in corpus.rows():
                pair = {source_key: source, target_key: target}
                file.write(json.dumps(pair, ensure_ascii=False) + "\n")


def check_bleu(
    trained: float, quantized: float, sentences: int, tolerance: float, where: str = ""
) -> None:
    """Refuses an export that has lost more BLEU than `tolerance`, which a small test set widens."""
    allowed = tolerance * math.sqrt(max(1, FULL_TEST_SET / sentences))
    if trained - quantized > allowed:
        raise UserError(
            f"The INT8 export scores {quantized:.2f} BLEU against {trained:.2f}, a loss of more "
            f"than the {allowed:.2f} allowed on {sentences} sentences{where}. Train longer, "
            "raise export.max_bleu_drop, or translate with artifacts/model."
        )
