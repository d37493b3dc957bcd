"""Make more training text: back-translate monolingual text, and have a teacher translate ours."""

import logging
from pathlib import Path

from pipeline.execution.stage import Stage
from pipeline.project import layout

log = logging.getLogger(__name__)


def run(stage: Stage) -> None:
    if stage.params.generates_text:
        stage.write_metrics(counts := _generate(stage))
        log.info("Generated {read:,} pairs, and kept {kept:,} after cleaning.".format(**counts))
    else:
        stage.leave_unused(layout.GENERATED, "back_translation.text or distillation.teacher")
        stage.write_metrics({})


def _generate(stage: Stage) -> dict[str, object]:
    from pipeline.corpus.generation import back_translated, distilled, prepare_generated
    from pipeline.corpus.prepared import TrainingCorpus
    from pipeline.export.bulk import BulkTranslation

    def translation(model: Path) -> BulkTranslation:
        folders = stage.input(model), stage.scratch(model.name), stage.state.folder
        return BulkTranslation(*folders, stage.params.runtime.device, stage.threads)

    back, corpus = stage.params.back_translation, TrainingCorpus.load(stage.input(layout.CORPUS))
    texts = []
    if back.text:
        model = translation(layout.REVERSE_MODEL if back.trains_reverse else layout.GIVEN_REVERSE)
        texts.append(back_translated(stage.input(layout.MONOLINGUAL), model.pairs, back.weight))
    if stage.params.distillation.teacher:
        texts += distilled(corpus, translation(layout.TEACHER).pairs)
    return prepare_generated(texts, corpus, stage.params.cleaning, stage.folder(layout.GENERATED))
