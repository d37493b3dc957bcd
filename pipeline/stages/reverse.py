"""Train the model that back-translates, unless one is given.

The `tokenize` and `train` stages do the work, in a scratch project whose corpus is turned around.
"""

import os
import shutil
from contextlib import chdir
from dataclasses import replace

from pipeline.corpus.prepared import PreparedCorpus
from pipeline.errors import UserError
from pipeline.params import Params, Train
from pipeline.project import layout
from pipeline.stages import tokenize
from pipeline.stages.context import STAGING, Stage


def run(stage: Stage) -> None:
    params = stage.params
    if not params.back_translation.trains_reverse:
        stage.leave_unused(layout.REVERSE, "back_translation.text")
        return
    from pipeline.stages import train

    turned = Params.model_construct(  # unchecked, since the built-in sample has one direction
        seed=params.seed,
        data=params.data.model_copy(
            update={"source": params.data.target, "target": params.data.source}
        ),
        cleaning=params.cleaning,
        train=Train(max_steps=params.back_translation.reverse_steps),
        runtime=params.runtime,
    )
    inner, project = replace(stage, params=turned), STAGING / "turned"
    PreparedCorpus(layout.CORPUS).write_reversed(project / layout.CORPUS)
    os.environ["DVC_ROOT"] = str(layout.real_root())  # where checkpoints and MLflow runs belong
    os.environ.pop("NMTFLOW_TRIAL", None)  # the trial is the run that this one serves
    with chdir(project):
        try:
            tokenize.run(inner)
            for output in (layout.TOKENIZER, layout.DATASET):
                shutil.move(STAGING / output, output)
            train.run(inner)
        except UserError as error:
            raise UserError(f"The reverse model, which has default settings: {error}") from None
    for output in (layout.MODEL, layout.TRAINING):
        shutil.move(project / STAGING / output, stage.folder(layout.REVERSE))
