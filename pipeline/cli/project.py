"""Commands that make, run and watch a project."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.options import Assignments, Device
from pipeline.cli.project_run import project_run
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
    node_rank: Annotated[int | None, Option(help="Of this machine among several.")] = None,
    master_address: Annotated[str | None, Option(metavar="HOST:PORT", help="Of node 0.")] = None,
) -> None:
    """Run the stages that are out of date, as a Prefect flow."""
    from flows.dvc import stages_up_to
    from pipeline.execution.request import Request
    from pipeline.project.preflight import check_and_apply
    from pipeline.tracking.courier import delivering
    from pipeline.tracking.store import Store

    request = Request(device=device, node_rank=node_rank, master_address=master_address)
    with project_run() as project:
        if stage:
            stages_up_to(project, stage)
        check_and_apply(assignments or [], request.runtime_settings(nodes=1))
        from flows.local import local_prefect
        from flows.training_flow import run_pipeline

        store, flags = Store(project), (profile, sys.stderr.isatty(), node_rank, master_address)
        with delivering(store) if store.pending() else nullcontext(), local_prefect(project):
            scores = run_pipeline(str(project), stage, device, *flags)
    for row in scores:
        print("{model:<12} BLEU {BLEU:6.2f}  chrF {chrF:6.2f}  ({data})".format(**row))


def upgrade(
    check: Annotated[bool, Option("--check", help="Only show it, and exit 1 if due.")] = False,
) -> None:
    """Bring this project's dvc.yaml and params.yaml up to the installed version."""
    from pipeline.project.upgrade import Upgrade

    layout.require_project()
    if not (due := Upgrade()).texts:
        return say("This project is up to date.")
    print(*due.diff(), sep="\n", flush=True)
    if check:
        sys.exit(1)
    with project_run():
        stale = due.apply()
    say("Upgraded. Commit dvc.yaml, params.yaml and dvc.lock, and `dvc push` if you share them.")
    return say(f"Out of date already, and so still to run: {', '.join(stale)}.") if stale else None


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow UI on this project's runs."""
    from pipeline.tracking import ui as server
    from pipeline.tracking.store import Store

    layout.require_project()
    store = Store(Path.cwd())
    if not store.has_own_ui:
        server.require_free_port(port)
    sync()
    print(url := server.table_of_runs(store, port), flush=True)
    server.open_when_ready(url)
    if not store.has_own_ui:
        server.become_server(store, port)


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
    from flows.worker import become_worker, deploy

    with project_run(alone=False) as project:
        name = name or project.name
        deployment = deploy(project, name, pool := pool or f"nmtflow-{name}")
    print(f"prefect deployment run {shlex.quote(deployment)} --watch", flush=True)
    become_worker(pool)
