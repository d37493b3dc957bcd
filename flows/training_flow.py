"""The pipeline as a Prefect flow: a task a stage, each run through DVC."""

import subprocess
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_link_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE

from flows.environment import child_environment, python_module
from flows.errors import FlowError, StageCrashedError
from flows.graph import is_data, stages_up_to
from flows.guard import guarded
from flows.lock import SCRATCH, only_run
from flows.results import mlflow_link, score_table


@flow(name="nmtflow")
def run_pipeline(
    project: str,
    stage: str | None = None,
    device: str | None = None,
    profile: bool = False,
    on_terminal: bool = False,
) -> list[dict[str, Any]]:
    """Bring `stage`, or every stage, up to date. Returns the scores."""
    folder = Path(project)
    variables = {"NMTFLOW_DEVICE": device, "NMTFLOW_PROFILE": "1" if profile else None}
    overrides = {name: value for name, value in variables.items() if value}
    with only_run(folder):
        stages = stages_up_to(folder, stage)
        for name in stages:
            # Called directly: a submitted task would take half a minute to cancel.
            title = Path(name).stem if is_data(name) else name
            run_stage.with_options(name=title)(folder, name, overrides, on_terminal)
        if scores := score_table(folder, stages):
            create_table_artifact(scores, key="scores", description="Test scores")
        if "train" in stages and (link := mlflow_link(folder)):
            create_link_artifact(link, "MLflow run", key="mlflow-run")
            get_run_logger().info("MLflow run: %s", link)
    return scores


@task(cache_policy=NO_CACHE)  # DVC decides what is out of date
def run_stage(project: Path, name: str, overrides: dict[str, str], on_terminal: bool) -> None:
    error_file = project / SCRATCH / "error.txt"
    error_file.unlink(missing_ok=True)
    command = python_module("dvc", "--wait-for-lock", "repro", "--single-item", name)
    # A terminal gets the stage's stderr itself, for the live progress bar.
    pipes = {"stdout": subprocess.PIPE, "stderr": None if on_terminal else subprocess.STDOUT}
    with guarded(command, cwd=project, env=child_environment() | overrides, **pipes) as dvc:
        for line in filter(None, map(str.rstrip, dvc.stdout or ())):
            if not line.startswith(DVC_CHATTER):
                get_run_logger().info("%s", line)
        status = dvc.wait()
    if status and error_file.exists():
        raise FlowError(error_file.read_text())
    if status:
        raise StageCrashedError(f"The {name} stage did not finish; its output says why.")


DVC_CHATTER = (
    "> python",
    "\t",
    "To track the changes",
    "To enable auto staging",
    "Use `dvc push`",
    "Generating lock file",
    "Updating lock file",
    "Data and pipelines are up to date",
    "ERROR: failed to reproduce",
)
