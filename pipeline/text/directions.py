"""From which language into which."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.errors import UserError


class Direction(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"

    @property
    def name(self) -> str:
        """For folders and metrics."""
        return f"{self.source}_{self.target}"

    @property
    def back(self) -> "Direction":
        return Direction(self.target, self.source)


def listed(directions: Iterable[Direction]) -> str:
    return ", ".join(map(str, directions))


def matching(
    directions: Sequence[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """`None` stands for any language. `pt` is `pt-BR` too, unless there is a plain `pt`."""
    from pipeline.text import languages  # needs langcodes, which a bare GPU machine lacks

    found = list(directions)
    for side, wanted in enumerate((source, target)):
        if wanted:
            found = [d for d in found if languages.matches(d[side], wanted)]
            exact = [d for d in found if languages.parse(d[side]) == languages.parse(wanted)]
            found = exact or found
    return found


def choose(
    directions: Sequence[Direction], source: str | None, target: str | None, owner: str
) -> Direction:
    if len(found := matching(directions, source, target)) == 1:
        return found[0]
    if found:
        flags = [f"--{side}" for side in Direction._fields if _differ(found, side)]
        raise UserError(f"{owner} translates {listed(found)}. Choose with {' and '.join(flags)}.")
    asked = [f"from {source}"] * bool(source) + [f"to {target}"] * bool(target)
    raise UserError(f"{owner} translates from {listed(directions)}, and not {' '.join(asked)}.")


def _differ(directions: Sequence[Direction], side: str) -> bool:
    return len({getattr(direction, side) for direction in directions}) > 1
