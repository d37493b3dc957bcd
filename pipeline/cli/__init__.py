"""The `nmtflow` command: argument parsing and printing only.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

import typer

from pipeline.cli import evidence_commands, inspect_commands, project_commands, translate_commands
from pipeline.console import exit_on_user_error, show_messages
from pipeline.device.names import limit_thread_spinning

app = typer.Typer(
    help="Parallel text in, a trained, scored and exported translation model out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    project_commands.init,
    project_commands.run,
    translate_commands.translate,
    translate_commands.serve,
    translate_commands.verify,
    inspect_commands.score,
    evidence_commands.compare,
    evidence_commands.sweep,
    inspect_commands.corpus,
    inspect_commands.doctor,
    project_commands.ui,
    project_commands.sync,
    project_commands.worker,
):
    app.command()(command)


def main() -> None:
    show_messages()
    limit_thread_spinning()
    with exit_on_user_error():
        app(prog_name="nmtflow")
