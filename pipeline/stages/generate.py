"""Make more training text: back-translate monolingual text, and have a teacher translate ours."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pipeline.corpus.preparation import Request, TrainingText, prepare_corpus
from pipeline.corpus.prepared import PreparedCorpus, read_rows
from pipeline.corpus.records import Pair
from pipeline.corpus.rules import Cleaning
from pipeline.model.config import ModelInfo
from pipeline.project import layout
from pipeline.stages.context import STAGING, Stage
from pipeline.stages.training_record import discard_checkpoints
from pipeline.translation.bulk import translate_resumably
from pipeline.translation.loading import open_model
from pipeline.translation.text_translation import TextTranslation

log = logging.getLogger(__name__)

BACK_TRANSLATED = "back-translated"
FINGERPRINT_FILE = "fingerprint.txt"


def run(stage: Stage) -> None:
    params = stage.params
    if not params.generates_text:
        stage.leave_unused(layout.GENERATED, "back_translation.text or distillation.teacher")
        stage.write_metrics({})
        return
    corpus, texts = PreparedCorpus(layout.CORPUS), list[TrainingText]()
    if params.back_translation.text:
        texts.append(_back_translate(stage))
    if params.distillation.teacher:
        texts += _distil(stage, corpus)
    held_out = {split: corpus.held_out_sets(split) for split in corpus.held_out_splits}
    cleaning = Cleaning(**params.cleaning.model_dump())
    request = Request(corpus.source, corpus.target, texts, held_out, {}, cleaning, corpus.synthetic)
    counts = prepare_corpus(request, folder := stage.folder(layout.GENERATED))
    (folder / FINGERPRINT_FILE).write_text(stage.fingerprint)
    stage.write_metrics({name: counts[name] for name in ("read", "kept", "dropped")})
    log.info("Generated {read:,} pairs, and kept {kept:,} after cleaning.".format(**counts))


def progress_folder(fingerprint: str) -> Path:
    return layout.state_folder() / "generation" / fingerprint


def _back_translate(stage: Stage) -> TrainingText:
    model = layout.GIVEN_REVERSE
    if stage.params.back_translation.trains_reverse:
        model = layout.REVERSE / layout.MODEL.name
        discard_checkpoints(layout.REVERSE / layout.TRAINING.name)
    lines = (row[0] for row in read_rows(layout.MONOLINGUAL))
    pairs = _translate(stage, _fast(stage, model), lines, BACK_TRANSLATED)
    turned = (Pair(translation, text) for text, translation in pairs)
    return TrainingText(BACK_TRANSLATED, turned, stage.params.back_translation.weight)


def _distil(stage: Stage, corpus: PreparedCorpus) -> Iterator[TrainingText]:
    """Corpus by corpus, so that each keeps its weight."""
    teacher, sources = _fast(stage, layout.TEACHER), (row[0] for row in corpus.training_rows())
    for number, part in enumerate(corpus.manifest["train"]):
        if part["pairs"]:
            pairs = _translate(
                stage, teacher, islice(sources, part["pairs"]), f"distilled-{number}"
            )
            yield TrainingText(f"{part['name']}, distilled", pairs, part["weight"])


def _translate(
    stage: Stage, model: TextTranslation, lines: Iterable[str], name: str
) -> Iterator[Pair]:
    saved = progress_folder(stage.fingerprint) / name
    return (Pair(*pair) for pair in translate_resumably(model, lines, saved))


def _fast(stage: Stage, folder: Path) -> TextTranslation:
    if (info := ModelInfo.load(folder)).engine == "torch":
        from pipeline.export.ctranslate2_format import write_ctranslate2
        from pipeline.model.files import load_model
        from pipeline.tokenizer import Tokenizer

        export = STAGING / f"fast-{folder.name}"
        write_ctranslate2(export, load_model(folder), Tokenizer.load(folder), info, "int8")
        folder = export
    device = "cpu" if stage.device == "mps" else stage.device  # CTranslate2 has no MPS
    return open_model(folder, device, stage.params.runtime.threads)
