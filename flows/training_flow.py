"""The pipeline as a Prefect flow: a task a stage, each run through DVC."""

import json
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_link_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE

from flows import FlowError, StageCrashedError
from flows.dvc import run_dvc, stages_up_to
from flows.lock import SCRATCH, leave_request, only_run

_MODELS = {"evaluate": "trained", "export": "INT8 export"}


@flow(name="nmtflow")
def run_pipeline(
    project: str,
    stage: str | None = None,
    device: str | None = None,
    profile: bool = False,
    on_terminal: bool = False,
    node_rank: int | None = None,
    master_address: str | None = None,
) -> list[dict[str, Any]]:
    """Bring `stage`, or every stage, up to date. Returns the scores."""
    with only_run(folder := Path(project)):
        machine = {"device": device, "node_rank": node_rank, "master_address": master_address}
        leave_request(folder, profile=profile, **machine)
        for name in (stages := stages_up_to(folder, stage)):
            # Called directly: a submitted task would take half a minute to cancel.
            run_stage.with_options(name=name.removesuffix(".dvc"))(folder, name, on_terminal)
        if scores := _score_table(folder, stages):
            create_table_artifact(scores, key="scores", description="Test scores")
        if "train" in stages:
            _link_to_mlflow(folder)
    return scores


@task(cache_policy=NO_CACHE)  # DVC decides what is out of date
def run_stage(project: Path, name: str, on_terminal: bool) -> None:
    def show(line: str) -> None:
        if not line.startswith("ERROR: failed to reproduce"):
            get_run_logger().info("%s", line)

    (error_file := project / SCRATCH / "error.txt").unlink(missing_ok=True)
    if run_dvc(project, ["--wait-for-lock", "repro", "--single-item", name], show, on_terminal):
        if error_file.exists():
            raise FlowError(error_file.read_text())
        raise StageCrashedError(f"The {name} stage did not finish; its output says why.")


def _score_table(project: Path, stages: list[str]) -> list[dict[str, Any]]:
    """Only of stages that this flow brought up to date; other files may be stale."""
    scored = {s: _read(project / f"metrics/{s}.json") for s in _MODELS if s in stages}
    data = "synthetic" if scored and scored["evaluate"]["synthetic"] else "test set"
    return [
        {"model": _MODELS[stage], "data": data, "BLEU": metrics["bleu"], "chrF": metrics["chrf"]}
        for stage, metrics in scored.items()
    ]


def _link_to_mlflow(project: Path) -> None:
    key = _read(project / "artifacts/training/run.json")["key"]
    if (link := project / SCRATCH / "runs" / key / "link.txt").exists():
        create_link_artifact(link.read_text(), "MLflow run", key="mlflow-run")
        get_run_logger().info("MLflow run: %s", link.read_text())


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
