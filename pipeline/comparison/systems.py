"""What can be compared: a run, a model or a file of translations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.comparison.measuring import translate_and_measure
from pipeline.comparison.test_sets import TestSet, corpus_test_sets
from pipeline.corpus.keys import Keys
from pipeline.corpus.prepared import HeldOut, read_rows, rows_by_name
from pipeline.corpus.seen import read_seen, seen_by_model
from pipeline.errors import UserError
from pipeline.evaluation.held_out import read_details
from pipeline.model.config import ModelInfo
from pipeline.project import layout
from pipeline.text.directions import Direction, choose
from pipeline.text.lines import read_aligned_lines
from pipeline.tracking.addresses import open_registry
from pipeline.tracking.lookup import fetch_run
from pipeline.tracking.store import Store

_RUN_FIGURES = {
    "train_seconds": "training, seconds",
    "mean_tokens_per_second": "training, tokens/s",
    "peak_memory_mb": "training, peak MB",
    "sentences_per_second": "translation, sentences/s",
    "export_size_mb": "export, MB",
}


@dataclass(frozen=True)
class System:
    name: str
    translations: list[str]
    settings: dict[str, str] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass
class Entrant(ABC):
    name: str
    beam: int
    device: str
    encoding: str

    @cached_property
    def tests(self) -> list[TestSet]:
        """Those that it was kept from: one for each direction."""
        return []

    @cached_property
    def directions(self) -> list[Direction]:
        """None for a file, which does not say."""
        return [test.direction for test in self.tests]

    @cached_property
    def seen(self) -> Keys | None:
        return None

    @abstractmethod
    def translate(self, whole: TestSet, rows: list[int]) -> System: ...

    def _run_model(self, folder: Path, test: TestSet) -> System:
        info = ModelInfo.load(folder).facing(test.source, test.target, self.name)
        if not any(sources := test.text.sources):
            raise UserError(f"{self.name} needs text to translate. Give it with --source-text.")
        translations, figures = translate_and_measure(
            folder, info.direction, sources, self.beam, self.device
        )
        settings = {**info.settings, "engine": info.engine, "evaluate.beam": self.beam}
        return System(self.name, translations, {k: str(v) for k, v in settings.items()}, figures)


class File(Entrant):
    def translate(self, whole: TestSet, rows: list[int]) -> System:
        (lines,) = read_aligned_lines([Path(self.name)], self.encoding)
        if len(lines) != len(whole.text.sources):
            raise UserError(
                f"{self.name} has {len(lines)} lines but the test set has "
                f"{len(whole.text.sources)}. They must match line for line."
            )
        return System(self.name, [lines[row] for row in rows])


class Folder(Entrant):
    @cached_property
    def directions(self) -> list[Direction]:
        return ModelInfo.load(Path(self.name)).directions

    @cached_property
    def tests(self) -> list[TestSet]:
        corpus = Path(self.name).resolve().with_name(layout.CORPUS.name)
        return corpus_test_sets(corpus) if (corpus / "test.tsv").exists() else []

    @cached_property
    def seen(self) -> Keys | None:
        return seen_by_model(Path(self.name))

    def translate(self, whole: TestSet, rows: list[int]) -> System:
        return self._run_model(Path(self.name), whole.only(rows))


class Run(Entrant):
    @cached_property
    def tests(self) -> list[TestSet]:
        return [test for test, _ in self._logged[1]]

    @cached_property
    def seen(self) -> Keys | None:
        return read_seen(folder) if (folder := open_registry().trained(self._logged[0])) else None

    def translate(self, whole: TestSet, rows: list[int]) -> System:
        """With the translations that the run logged, if they are enough."""
        run_id, each = self._logged
        wanted = choose(self.directions, whole.source, whole.target, self.name)
        own, system = each[self.directions.index(wanted)]
        logged = dict(zip(own.text.sources, system.translations, strict=True))
        sources = (own if whole.same_as(own) else whole).text.only(rows).sources
        if all(source in logged for source in sources):
            translations = [logged[source] for source in sources]
            return System(self.name, translations, system.settings, system.figures)
        registry = open_registry()
        folder = registry.trained(run_id) or registry.export(registry.version_of_run(run_id))
        return self._run_model(folder, whole.only(rows))

    def _wanted(self) -> str:
        return self.name

    @cached_property
    def _logged(self) -> tuple[str, list[tuple[TestSet, System]]]:
        with TemporaryDirectory() as scratch:
            files = [Path(scratch, file) for file in ("test.tsv", "test.txt", "evaluation.json")]
            names = [file.name for file in files]
            found = fetch_run(Store(Path.cwd()), self._wanted(), names, Path(scratch))
            rows, lines = (iter([*read_rows(file)]) for file in files[:2])
            details = read_details(Path(scratch))
        run = found.data
        figures = {"device": f"{run.tags['device_name']}, {run.tags['precision']}"}
        figures |= {label: run.metrics[key] for key, label in _RUN_FIGURES.items()}
        settings = {**run.params, "evaluate.beam": run.tags["beam"]}
        synthetic, tokenized = run.tags["synthetic"] == "True", "tok:none" in run.tags["signature"]
        each = []
        for direction, splits in details.items():
            source, target = direction or (run.params["data.source"], run.params["data.target"])
            sizes = {name: part["sentences"] for name, part in splits["test"]["sets"].items()}
            text = HeldOut.of(islice(rows, size := sum(sizes.values())))
            test = TestSet(text, source, target, rows_by_name(sizes), synthetic, tokenized)
            translations = [row[0] for row in islice(lines, size)]
            each.append((test, System(self.name, translations, settings, figures)))
        return found.info.run_id, each


class Version(Run):
    """A registered export: what a server would answer."""

    def translate(self, whole: TestSet, rows: list[int]) -> System:
        return self._run_model(open_registry().export(self._version), whole.only(rows))

    def _wanted(self) -> str:
        return str(self._version.run_id)

    @cached_property
    def _version(self) -> Any:
        return open_registry().find(self.name)


def kind_of(name: str) -> type[Entrant]:
    if layout.is_address(name):
        return Version
    return Folder if Path(name).is_dir() else File if Path(name).exists() else Run
