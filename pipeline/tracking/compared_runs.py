"""An MLflow run, or a registered version, as one side of a comparison."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pipeline.corpus.keys import Keys
from pipeline.corpus.prepared import HeldOut, rows_by_name
from pipeline.corpus.prepared_rows import read_rows
from pipeline.corpus.seen import read_seen
from pipeline.evaluation.comparison.systems import (
    ModelFolder,
    System,
    SystemOutput,
    TranslationFile,
)
from pipeline.evaluation.comparison.test_sets import TestSet
from pipeline.evaluation.held_out import DETAILS_FILE, read_details
from pipeline.inference.addresses import is_address
from pipeline.text.directions import choose
from pipeline.tracking.addresses import open_registry
from pipeline.tracking.lookup import fetch_run
from pipeline.tracking.store import Store

# These metrics of a run are shown in a comparison, under these titles.
_RUN_FIGURES = {
    "train_seconds": "training, seconds",
    "mean_tokens_per_second": "training, tokens/s",
    "peak_memory_mb": "training, peak MB",
    "sentences_per_second": "translation, sentences/s",
    "export_size_mb": "export, MB",
}


class _LoggedDirection(NamedTuple):
    test: TestSet
    output: SystemOutput


class _LoggedEvaluation(NamedTuple):
    run_id: str
    directions: list[_LoggedDirection]


class LoggedRun(System):
    is_a_run = True

    @cached_property
    def tests(self) -> list[TestSet]:
        return [direction.test for direction in self._evaluation.directions]

    @cached_property
    def seen(self) -> Keys | None:
        folder = open_registry().fetch_trained_model(self._evaluation.run_id)
        return read_seen(folder) if folder else None

    def translate(self, test: TestSet, rows: list[int]) -> SystemOutput:
        """Uses the translations that the run logged. If any is missing, it fetches the model."""
        direction = choose(self.directions, test.source, test.target, self.name)
        logged = self._evaluation.directions[self.directions.index(direction)]
        by_source = dict(zip(logged.test.text.sources, logged.output.translations, strict=True))
        # The user may have given the run's own references without their sources.
        text = logged.test.text if test.same_as(logged.test) else test.text
        sources = text.only(rows).sources
        if all(source in by_source for source in sources):
            return replace(logged.output, translations=[by_source[source] for source in sources])

        run_id = self._evaluation.run_id
        registry = open_registry()
        folder = registry.fetch_trained_model(run_id)
        if folder is None:
            folder = registry.export(registry.version_of_run(run_id))
        return self._run_model(folder, test.only(rows))

    def _run_name_or_id(self) -> str:
        return self.name

    @cached_property
    def _evaluation(self) -> _LoggedEvaluation:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            artifacts = ["test.tsv", "test.txt", DETAILS_FILE]
            run = fetch_run(Store(Path.cwd()), self._run_name_or_id(), artifacts, folder)
            return _LoggedEvaluation(run.info.run_id, _read_directions(self.name, run, folder))


class RegisteredVersion(LoggedRun):
    """A registered export, which translates as a server would."""

    def translate(self, test: TestSet, rows: list[int]) -> SystemOutput:
        return self._run_model(open_registry().export(self._version), test.only(rows))

    def _run_name_or_id(self) -> str:
        return str(self._version.run_id)

    @cached_property
    def _version(self) -> Any:
        return open_registry().find(self.name)


def system_class_for(name: str) -> type[System]:
    """Decides what a name on the command line stands for."""
    if is_address(name):
        return RegisteredVersion
    if Path(name).is_dir():
        return ModelFolder
    if Path(name).exists():
        return TranslationFile
    return LoggedRun


def _read_directions(name: str, run: Any, folder: Path) -> list[_LoggedDirection]:
    """Reads a run's downloaded files, in which the directions' test sets lie end to end."""
    test_rows = list(read_rows(folder / "test.tsv"))
    translations = [row[0] for row in read_rows(folder / "test.txt")]
    details = read_details(folder)
    params, tags = run.data.params, run.data.tags
    figures = {"device": f"{tags['device_name']}, {tags['precision']}"}
    for metric, title in _RUN_FIGURES.items():
        figures[title] = run.data.metrics[metric]
    settings = {**params, "evaluate.beam": tags["beam"]}

    directions = []
    start = 0
    for direction, splits in details.items():
        source, target = direction or (params["data.source"], params["data.target"])
        sizes = {part: scores["sentences"] for part, scores in splits["test"]["sets"].items()}
        end = start + sum(sizes.values())
        test = TestSet(
            text=HeldOut.of(test_rows[start:end]),
            source=source,
            target=target,
            parts=rows_by_name(sizes),
            synthetic=tags["synthetic"] == "True",
            is_teachers=tags.get("test_references") == "teacher",
            tokenized="tok:none" in tags["signature"],
        )
        output = SystemOutput(name, translations[start:end], settings, figures)
        directions.append(_LoggedDirection(test, output))
        start = end
    return directions
