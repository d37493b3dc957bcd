"""The `nmtflow` command: argument parsing and printing only.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

from collections.abc import Callable

import typer

from pipeline.cli import analyze, deploy, translate
from pipeline.console import exit_on_user_error, show_messages
from pipeline.inference.full_install import is_full_install
from pipeline.process import reduce_process_overhead


def _commands() -> list[Callable[..., None]]:
    """Lists them in the order of `--help`. nmtflow-runtime has only those that need no project."""
    in_the_runtime: list[Callable[..., None]] = [
        translate.translate,
        analyze.analyze,
        deploy.serve,
        deploy.verify,
    ]
    if not is_full_install():
        return in_the_runtime
    from pipeline.cli import evidence, export, inspect, project

    return [
        project.init,
        project.run,
        project.update,
        *in_the_runtime,
        export.export,
        inspect.score,
        evidence.compare,
        evidence.sweep,
        evidence.models,
        evidence.promote,
        inspect.corpus,
        inspect.doctor,
        project.redraw,
        project.upgrade,
        project.ui,
        project.sync,
        project.worker,
    ]


app = typer.Typer(
    help="Parallel text in, a trained, scored and exported translation model out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in _commands():
    app.command()(command)


def main() -> None:
    show_messages()
    reduce_process_overhead()
    with exit_on_user_error():
        app(prog_name="nmtflow")
