"""Make more training text: back-translate monolingual text, and have a teacher translate ours."""

import logging
from functools import partial
from pathlib import Path

from pipeline.execution.stage import Stage
from pipeline.project import layout
from pipeline.text.directions import Direction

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
    from pipeline.corpus.request import TrainingText
    from pipeline.export.bulk import BulkTranslation

    def translation(model: Path) -> BulkTranslation:
        folders = stage.input(model), stage.scratch(model.name), stage.state.folder
        return BulkTranslation(*folders, stage.params.runtime.device, stage.threads)

    back, corpora = stage.params.back_translation, TrainingCorpus.each(stage.input(layout.CORPUS))
    texts: dict[Direction, list[TrainingText]] = {corpus.direction: [] for corpus in corpora}
    if back.text:
        model = translation(layout.REVERSE_MODEL if back.trains_reverse else layout.GIVEN_REVERSE)
        for direction, own in texts.items():
            if (path := stage.input(layout.monolingual(direction.target, len(texts) > 1))).exists():
                own.append(back_translated(path, partial(model.pairs, direction.back), back.weight))
    if stage.params.distillation.teacher:
        model = translation(layout.TEACHER)
        for corpus in (corpus for corpus in corpora if model.has(corpus.direction)):
            texts[corpus.direction] += distilled(corpus, partial(model.pairs, corpus.direction))
    return prepare_generated(texts, corpora, stage.params.cleaning, stage.folder(layout.GENERATED))
