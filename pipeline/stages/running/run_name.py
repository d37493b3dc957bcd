"""Names a run by what has changed since the training that dvc.lock records."""

import re
from pathlib import Path
from typing import Any

from pipeline.corpus.prepared_manifests import TRAINING_FILE
from pipeline.project import layout
from pipeline.project.graph import dvc_hash, recorded_hashes, recorded_settings, recorded_stages
from pipeline.project.params import flatten_settings
from pipeline.project.recipes import recipe_document
from pipeline.project.settings import read_yaml
from pipeline.stages.running.stage import Stage

MAX_CHANGES = 3
MAX_VALUE_CHARACTERS = 30
NEW_DATA = "new-data"
_TRAINING_MANIFEST = layout.CORPUS / TRAINING_FILE
# The first of these inputs that has changed names the run.
_LABEL_OF_INPUT = {
    _TRAINING_MANIFEST: NEW_DATA,
    layout.IMPORTED: "new-parent",
    layout.TOKENIZER: "new-vocabulary",
    layout.DATASET: "new-dataset",
}


def name_by_changes(stage: Stage, update: int) -> str:
    """Returns a name that needs no quoting, such as `first`, `dropout=0.2,seed=2` or `update-3`."""
    last_run = recorded_stages().get(stage.name)
    if not last_run:
        return "first"
    settings = _changed_settings(stage, last_run)
    label = _label_of_changed_input(last_run)
    if stage.params.fine_tune.is_update and ("fine_tune.parent" in settings or label):
        settings.pop("fine_tune.parent", None)
        label = f"update-{update}"
    elif settings and label != NEW_DATA:
        label = None  # the input changed only because a setting did

    changes = [label] if label else []
    for key, value in settings.items():
        short_key = key.rpartition(".")[2]
        changes.append(f"{short_key}={_short_value(value)}")
    if len(changes) > MAX_CHANGES:
        changes = [*changes[:MAX_CHANGES], "etc"]
    return ",".join(changes) or "rerun"


def _changed_settings(stage: Stage, last_run: dict[str, Any]) -> dict[str, Any]:
    defaults = dict(flatten_settings(recipe_document(None)))
    before = defaults | dict(flatten_settings(recorded_settings(last_run)))
    now = defaults | dict(flatten_settings(read_yaml(layout.PARAMS)))
    return {
        key: value for key, value in stage.declared.select(now).items() if value != before.get(key)
    }


def _label_of_changed_input(last_run: dict[str, Any]) -> str | None:
    before = recorded_hashes(last_run, "deps")
    now: dict[Path, str | None] = {}
    for record in recorded_stages().values():
        now |= recorded_hashes(record, "outs")
    if _TRAINING_MANIFEST.exists():  # among the outputs, dvc.lock has only its folder's hash
        now[_TRAINING_MANIFEST] = dvc_hash(_TRAINING_MANIFEST)
    for path, label in _LABEL_OF_INPUT.items():
        if path in before and before[path] != now.get(path):
            return label
    return None


def _short_value(value: object) -> str:
    text = str(value)
    if value is None or isinstance(value, bool):
        text = text.lower()
    last_part_of_path = text.rpartition("/")[2]
    return re.sub(r"[^\w.+-]+", "-", last_part_of_path)[:MAX_VALUE_CHARACTERS]
