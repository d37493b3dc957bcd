"""Running DVC, through its command line alone."""

import re
import subprocess
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from pathlib import Path

from flows import FlowError, StageCrashedError
from flows.environment import child_environment, python_module
from flows.guard import guarded
from flows.lock import SCRATCH

_CHATTER = re.compile(
    "> python|\t|To (track the changes|enable auto staging|apply the results)|Use `dvc push`"
    "|(Generating|Updating) lock file|Data and pipelines are up to|(Reproducing|Ran) experiment"
)


def run_dvc(
    project: Path, arguments: Sequence[str], show: Callable[[str], None], on_terminal: bool = False
) -> int:
    """Returns its status. A terminal gets stderr itself, for the live progress bar."""
    command = python_module("dvc", *arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": None if on_terminal else subprocess.STDOUT}
    with guarded(command, cwd=project, env=child_environment(), **pipes) as dvc:
        for line in filter(None, map(str.rstrip, dvc.stdout or ())):
            if not _CHATTER.match(line):
                show(line)
        return dvc.wait()


def reproduce(
    project: Path, stage: str, show: Callable[[str], None], on_terminal: bool = False
) -> None:
    """One stage, if it is out of date."""

    def show_unless_explained(line: str) -> None:
        if not line.startswith("ERROR: failed to reproduce"):
            show(line)

    (error_file := project / SCRATCH / "error.txt").unlink(missing_ok=True)
    command = ["--wait-for-lock", "repro", "--single-item", stage]
    if run_dvc(project, command, show_unless_explained, on_terminal):
        if error_file.exists():
            raise FlowError(error_file.read_text())
        raise StageCrashedError(f"The {stage} stage did not finish; its output says why.")


def stages_up_to(project: Path, last: str | None) -> list[str]:
    """`last` and its ancestors, tracked data included, in the order they run; or every stage."""
    lines: list[str] = []
    status = run_dvc(project, ["dag", "--dot"], lines.append)
    drawn = "\n".join(lines)
    if status:
        raise FlowError(f"DVC cannot read the project: {drawn}")
    needs: dict[str, set[str]] = {name: set() for name in re.findall('"(.*?)"', drawn)}
    for earlier, later in re.findall('"(.*)" -> "(.*)"', drawn):
        needs[later].add(earlier)
    order = list(TopologicalSorter(needs).static_order())
    if last and last not in needs:
        known = ", ".join(name for name in order if not name.endswith(".dvc"))
        raise FlowError(f"There is no stage called {last!r}. The stages are {known}.")
    wanted = {last} if last else set(order)
    for name in reversed(order):
        wanted |= needs[name] if name in wanted else set()
    return [name for name in order if name in wanted]
