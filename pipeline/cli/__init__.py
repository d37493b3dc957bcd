"""The `nmtflow` command: argument parsing and printing only.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

import typer

from pipeline.cli import evidence, inspect, project, use
from pipeline.console import exit_on_user_error, show_messages
from pipeline.process import start_lightly

app = typer.Typer(
    help="Parallel text in, a trained, scored and exported translation model out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(project.init, project.run, project.update, use.translate, use.serve, use.verify),
    *(inspect.score, evidence.compare, evidence.sweep, evidence.models, evidence.promote),
    *(inspect.corpus, inspect.doctor, project.redraw, project.upgrade),
    *(project.ui, project.sync, project.worker),
):
    app.command()(command)


def main() -> None:
    show_messages()
    start_lightly()
    with exit_on_user_error():
        app(prog_name="nmtflow")
