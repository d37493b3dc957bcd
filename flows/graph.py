"""The stages of dvc.yaml, in the order they run."""

from graphlib import TopologicalSorter
from pathlib import Path

from flows.errors import FlowError


def stages_up_to(project: Path, last: str | None) -> list[str]:
    """`last` and its ancestors, tracked data included; or every stage."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(str(project)) as repo:
            graph = repo.index.graph
            names = {s: getattr(s, "name", None) or s.path for s in graph}
            needs = {names[s]: {names[need] for need in graph.successors(s)} for s in graph}
    except DvcException as error:
        raise FlowError(f"DVC cannot read the project: {error}") from None
    order = list(TopologicalSorter(needs).static_order())
    if last is None:
        return order
    if last not in needs:
        known = ", ".join(name for name in order if not is_data(name))
        raise FlowError(f"There is no stage called {last!r}. The stages are {known}.")
    wanted = {last}
    for name in reversed(order):
        wanted |= needs[name] if name in wanted else set()
    return [name for name in order if name in wanted]


def is_data(name: str) -> bool:
    return name.endswith(".dvc")
