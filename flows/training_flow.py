"""The pipeline as a Prefect flow: a task a stage, each run through DVC."""

import json
import subprocess
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_link_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE

from flows import FlowError
from flows.dvc import Dvc, open_dvc
from flows.environment import child_environment, python_module
from flows.exchange import check_out, pull_data, push_results
from flows.git import Git
from flows.lock import SCRATCH, leave_request, only_run

_SPLITS = {"test": "test set", "general": "general test set", "new": "held-out new text"}


@flow(name="nmtflow")
def run_pipeline(
    project: str,
    stage: str | None = None,
    device: str | None = None,
    profile: bool = False,
    on_terminal: bool = False,
    node_rank: int | None = None,
    master_address: str | None = None,
    set: list[str] | dict[str, Any] | None = None,
    revision: str | None = None,
    pull: bool = False,
    push: bool = False,
) -> list[dict[str, Any]]:
    """Bring `stage`, or every stage, up to date. Returns the scores.

    Args:
        set: Settings for params.yaml, each as KEY=VALUE.
        revision: A git branch, tag or commit to check out first.
        pull: Fetch the revision, and its data, from the git and DVC remotes.
        push: Commit the results, and push them to those remotes.
    """
    pairs = (f"{k}={json.dumps(v)}" for k, v in set.items()) if isinstance(set, dict) else set
    assignments = list(pairs or [])
    with only_run(folder := Path(project)):
        if push:
            Git(folder).require_remote()
        if revision or pull:
            check_out(folder, revision, fetch=pull)
        if pull:
            pull_data(folder)
        if assignments:
            apply_settings(folder, assignments)
        machine = {"device": device, "node_rank": node_rank, "master_address": master_address}
        leave_request(folder, profile=profile, **machine)
        with open_dvc(folder, on_terminal) as dvc:
            stages = dvc.stages_up_to(stage)
            for name in stages:
                # Called directly: a submitted task would take half a minute to cancel.
                run_stage.with_options(name=name.removesuffix(".dvc"))(dvc, name)
        if scores := _score_table(folder, stages):
            create_table_artifact(scores, key="scores", description="Test scores")
        if "train" in stages:
            _link_to_mlflow(folder)
        if push:
            push_results(folder, " ".join(["Run the pipeline", *assignments]))
    return scores


@task(name="set", cache_policy=NO_CACHE)
def apply_settings(project: Path, assignments: list[str]) -> None:
    command = python_module("pipeline.project.preflight", *assignments)
    done = subprocess.run(
        command, cwd=project, env=child_environment(), capture_output=True, text=True
    )
    if done.returncode:
        raise FlowError(done.stderr.strip().removeprefix("Error: "))


@task(cache_policy=NO_CACHE)  # DVC decides what is out of date
def run_stage(dvc: Dvc, name: str) -> None:
    dvc.reproduce(name, lambda line: get_run_logger().info("%s", line))


def _score_table(project: Path, stages: list[str]) -> list[dict[str, Any]]:
    """Only of stages that this flow brought up to date; other files may be stale."""
    if "evaluate" not in stages:
        return []
    metrics = _read(project / "metrics/evaluate.json")
    details = _read(project / "artifacts/evaluation/evaluation.json")
    exported = _read(project / "metrics/export.json") if "export" in stages else None
    if "directions" not in details:
        return _score_rows(details, exported, metrics["synthetic"], "")
    rows = []
    for name, own in zip(metrics["directions"], details["directions"], strict=True):
        direction, export = (
            ", {source} to {target}".format(**own),
            exported and exported["directions"][name],
        )
        rows += _score_rows(own["splits"], export, metrics["synthetic"], direction)
    return rows


def _score_rows(details: Any, exported: Any, synthetic: bool, note: str) -> list[dict[str, Any]]:
    titles = _SPLITS | ({"test": "synthetic"} if synthetic else {})
    rows = []
    for split in filter(details.__contains__, _SPLITS):
        rows.append(("trained", split, details[split]["bleu"], details[split]["chrf"]))
        if split == "test" and exported:
            rows.append(("INT8 export", split, exported["bleu"], exported["chrf"]))
        for other in filter(details[split].__contains__, ("parent", "baseline")):
            bleu, chrf = (found["scores"][0] for found in details[split][other]["differences"])
            rows.append((other, split, bleu, chrf))
    return [
        {"model": model, "data": titles[split] + note, "BLEU": bleu, "chrF": chrf}
        for model, split, bleu, chrf in rows
    ]


def _link_to_mlflow(project: Path) -> None:
    key = _read(project / "artifacts/training/run.json")["key"]
    if (link := project / SCRATCH / "runs" / key / "link.txt").exists():
        create_link_artifact(link.read_text(), "MLflow run", key="mlflow-run")
        get_run_logger().info("MLflow run: %s", link.read_text())


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
