"""Commands that make, run and watch a project."""

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flow_errors import flow_errors
from pipeline.cli.options import Assignments, Device
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.project import layout

Files = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A bilingual file, or one of two aligned files.")
]


def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    recipe: Annotated[
        str | None, Option(help="sample (the default), multi30k, multi30k-best or iwslt15.")
    ] = None,
    data_dir: Annotated[Path | None, Option(help="Already holds the recipe's files.")] = None,
    source: Annotated[str | None, Option(metavar="LANG", help="Such as en.")] = None,
    target: Annotated[str | None, Option(metavar="LANG", help="Such as de or pt-BR.")] = None,
    train: Files = None,
    valid: Files = None,
    test: Files = None,
    parent: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Fine-tune this folder or Hugging Face model."),
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Make a project folder, from a recipe or from your own files."""
    from pipeline.project.creation import create_from_files, create_from_recipe
    from pipeline.project.settings import parse_assignments

    settings = parse_assignments(assignments or [])
    if not (source or target or train or valid or test or parent):
        if data_dir and recipe in (None, "sample"):
            raise UserError("--data-dir goes with a recipe that has files: add --recipe multi30k.")
        create_from_recipe(folder, recipe or "sample", data_dir, settings)
    elif recipe or data_dir or not (source and target and train):
        raise UserError("For your own files give --source, --target and --train, and no recipe.")
    else:
        splits = {"train": train, "valid": valid or [], "test": test or []}
        create_from_files(folder, source, target, splits, settings, parent)
    say(f"Made {folder}. Next: cd {shlex.quote(str(folder))} && nmtflow run")


def run(
    stage: Annotated[str | None, Argument(help="Stop after this stage.")] = None,
    assignments: Assignments = None,
    device: Device = None,
    profile: Annotated[bool, Option("--profile", help="Profile a few training steps.")] = False,
) -> None:
    """Run the stages that are out of date, as a Prefect flow."""
    from flows.graph import stages_up_to
    from flows.local import run_here
    from flows.lock import only_run
    from pipeline.project.preflight import check_and_apply
    from pipeline.tracking.courier import delivering
    from pipeline.tracking.store import Store

    layout.require_project()
    project, store = Path.cwd(), Store(Path.cwd())
    with flow_errors(), only_run(project):
        stages_up_to(project, stage)
        check_and_apply(assignments or [], device)
        with delivering(store) if store.pending() else nullcontext():
            scores = run_here(project, stage, device, profile)
    for row in scores:
        print("{model:<12} BLEU {BLEU:6.2f}  chrF {chrF:6.2f}  ({data})".format(**row))


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow UI on this project's runs."""
    from pipeline.tracking.store import Store
    from pipeline.tracking.ui import (
        become_server,
        open_when_ready,
        require_free_port,
        table_of_runs,
    )

    layout.require_project()
    store = Store(Path.cwd())
    if not store.has_own_ui:
        require_free_port(port)
    sync()
    print(url := table_of_runs(store, port), flush=True)
    open_when_ready(url)
    if not store.has_own_ui:
        become_server(store, port)


def sync() -> None:
    """Deliver the metrics that MLflow missed while it was down."""
    from pipeline.tracking.courier import deliver_pending
    from pipeline.tracking.store import Store

    layout.require_project()
    try:
        deliver_pending(Store(Path.cwd()))
    except Exception as error:
        raise UserError(f"MLflow did not take the metrics, which are kept: {error}") from None
    say("MLflow is up to date.")


def worker(
    name: Annotated[str | None, Option(help="Of the deployment. Default: the folder's.")] = None,
    pool: Annotated[str | None, Option(help="The work pool. Default: nmtflow-NAME.")] = None,
) -> None:
    """Deploy this project's flow, and run a Prefect worker for it."""
    from flows.environment import switch_telemetry_off

    layout.require_project()
    switch_telemetry_off()
    from flows.worker import become_worker, deploy

    name = name or Path.cwd().name
    pool = pool or f"nmtflow-{name}"
    with flow_errors():
        deployment = deploy(Path.cwd(), name, pool)
    print(f"prefect deployment run {shlex.quote(deployment)} --watch", flush=True)
    become_worker(pool)
