"""Registering exports, and moving the champion alias only on evidence."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION = "champion"
TRAINED = "trained"  # the run's artifact that holds the model as it was before its export
_JUDGED = "judged"
REGISTERED_FILE = "registered.txt"  # beside a journal: what became of its export
# The model carries our code with it, so it loads wherever these are installed.
REQUIREMENTS = (
    "mlflow",
    "babel",
    "ctranslate2",
    "sentencepiece",
    "langcodes",
    "numpy",
    "regex",
    # For an export that holds a memory:
    "filelock",
    "language_data",
    "lxml",
    "polib",
    "rapidfuzz",
    "tantivy",
    "xopen",
)


def model_name(experiment: str) -> str:
    """Without the characters that a `models:/` address gives a meaning."""
    return re.sub(r"[^\w.-]+", "-", experiment)


def register_export(
    client: "MlflowClient", experiment: str, run_id: str, folder: Path, offer: Mapping[str, Any]
) -> str:
    """Safe to repeat after a failure. Returns what happened, in words."""
    name = model_name(experiment)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    tags = {key: str(value) for key, value in offer.items()}
    found = client.search_model_versions(f"name = '{name}' and run_id = '{run_id}'")
    model = next((known for known in found if tags.items() <= known.tags.items()), None)
    if model is None:
        with _as_default(client.tracking_uri):
            model_id = _log_model(client, run_id, folder / offer["export"])
            model = client.create_model_version(
                name, f"models:/{model_id}", run_id, tags, model_id=model_id
            )
    done = f"Registered as models:/{name}/{model.version}"
    reigning = client.get_registered_model(name).aliases.get(CHAMPION)
    if str(reigning) == str(model.version):
        outcome = f"{done}, which is the champion."
    elif reigning and (reason := _why_it_stays(client.get_model_version(name, reigning), model)):
        outcome = (
            f"{done}. Version {reigning} stays the champion: {reason}. "
            f"`nmtflow promote {model.version}` replaces it."
        )
    else:
        client.set_registered_model_alias(name, CHAMPION, model.version)
        outcome = f"{done}, which is now models:/{name}@{CHAMPION}."
    client.set_model_version_tag(name, model.version, _JUDGED, "true")
    return outcome


def _why_it_stays(champion: Any, challenger: Any) -> str | None:
    if _JUDGED in challenger.tags:  # or a repeated report would undo a roll back
        return "it was chosen over this one before"
    if champion.tags.get("valid_set") != challenger.tags["valid_set"]:
        return "it was scored on another validation set"
    if float(old := champion.tags["valid_bleu"]) >= float(new := challenger.tags["valid_bleu"]):
        return f"validation BLEU {old} against {new}"
    return None


def _log_model(client: "MlflowClient", run_id: str, export: Path) -> str:
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    before, texts = client.get_run(run_id).info, Schema([ColSpec("string")])
    sides = ParamSchema([ParamSpec(side, "string", "") for side in ("source", "target")])
    with mlflow.start_run(run_id):
        logged = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"export": str(export)},
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[f"{package}=={version(package)}" for package in REQUIREMENTS],
        )
        mlflow.models.set_signature(logged.model_uri, ModelSignature(texts, texts, sides))
    # The run's time is its training's.
    client.set_terminated(run_id, before.status, before.end_time)
    return str(logged.model_id)


@contextmanager
def _as_default(uri: str) -> Iterator[None]:
    """Logged models ignore the client's store. Left set, the default would leak into os.environ."""
    import mlflow

    chosen = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(chosen)  # type: ignore[arg-type]
