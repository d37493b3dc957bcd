"""Putting two systems on one test set, and finding what differs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.comparison import systems
from pipeline.comparison.systems import System, TestSet
from pipeline.errors import UserError
from pipeline.evaluation.significance import Difference, paired_bootstrap, verdict


class Finding(NamedTuple):
    title: str
    sentences: int
    differences: list[Difference]
    verdict: str


@dataclass(frozen=True)
class Comparison:
    a: System
    b: System
    test: TestSet

    def findings(self) -> list[Finding]:
        """On the whole test set, then on each of its named parts."""
        whole = "Synthetic test set" if self.test.synthetic else "Test set"
        parts = self.test.parts if len(self.test.parts) > 1 else {}
        return [self._find(title, rows) for title, rows in [(whole, slice(None)), *parts.items()]]

    def differing_settings(self) -> list[tuple[str, ...]]:
        a, b = self.a.settings, self.b.settings
        return [(key, a[key], b[key]) for key in sorted(a.keys() & b.keys()) if a[key] != b[key]]

    def figures(self) -> list[tuple[str, ...]]:
        both = self.a.figures, self.b.figures
        return [(name, *(_show(side, name) for side in both)) for name in both[0] | both[1]]

    def _find(self, title: str, rows: slice) -> Finding:
        a, b = self.a.translations[rows], self.b.translations[rows]
        test = self.test
        differences = paired_bootstrap(
            a, b, test.text[rows].references, test.target, test.tokenized
        )
        words = "The translations are identical." if a == b else verdict(differences, "AB", len(a))
        return Finding(title, len(a), differences, words)


def compare(
    names: Sequence[str], given: TestSet | None, beam: int, device: str, encoding: str
) -> Comparison:
    """The test set is the one given, else that of the runs, else this project's."""
    runs = {name: systems.read_run(name) for name in names if not Path(name).exists()}
    tests = {f"run {name}": test for name, (_, test) in runs.items()}
    test = next(iter(tests.values()), None) or given or systems.project_test_set()
    for name, other in (tests | ({"the files given": given} if given else {})).items():
        same_sources = other.text.sources == test.text.sources or not any(other.text.sources)
        if not same_sources or other.text.references != test.text.references:
            raise UserError(
                f"The test sets of {next(iter(tests))} and {name} differ, so their scores cannot "
                "be compared. Compare their model folders on one test set instead."
            )

    def load(name: str) -> System:
        if name in runs:
            return runs[name][0]
        if Path(name).is_dir():
            return systems.run_model(Path(name), test, beam, device)
        return systems.read_translations(Path(name), test, encoding)

    return Comparison(load(names[0]), load(names[1]), test)


def _show(figures: Mapping[str, Any], name: str) -> str:
    value = figures.get(name, "")
    return value if isinstance(value, str) else f"{value:,.{1 if value < 100 else 0}f}"
