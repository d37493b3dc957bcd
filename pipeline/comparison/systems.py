"""What can be compared, and the test set that it is compared on."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.comparison.measuring import translate_and_measure
from pipeline.corpus.prepared import HeldOut, PreparedCorpus, read_rows, rows_by_name
from pipeline.errors import UserError
from pipeline.model.config import ModelInfo
from pipeline.project import layout
from pipeline.project.settings import load_params
from pipeline.storage import read_json
from pipeline.text.lines import read_aligned_lines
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
class TestSet:
    text: HeldOut  # with empty sources, where only references were given
    source: str | None
    target: str
    parts: dict[str, slice] = field(default_factory=dict)
    synthetic: bool = False
    tokenized: bool = False


@dataclass(frozen=True)
class System:
    name: str
    translations: list[str]
    settings: dict[str, str] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)


def read_test_files(
    sources: Path | None, references: list[Path], target: str, encoding: str
) -> TestSet:
    lines = read_aligned_lines([*references, *filter(None, [sources])], encoding)
    source_lines = lines.pop() if sources else [""] * len(lines[0])
    return TestSet(HeldOut(source_lines, lines), None, target)


def project_test_set() -> TestSet:
    if not layout.CORPUS.is_dir():
        raise UserError(
            "There is no test set here. Run this in a project, or give --reference and --target."
        )
    corpus = PreparedCorpus(layout.CORPUS)
    test, parts = corpus.held_out("test"), corpus.named_rows("test")
    tokenized = load_params(layout.PARAMS).evaluate.tokenized
    return TestSet(test, corpus.source, corpus.target, parts, corpus.synthetic, tokenized)


def read_run(name: str) -> tuple[System, TestSet]:
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, file) for file in ("test.tsv", "test.txt", "evaluation.json")]
        run = fetch_run(Store(Path.cwd()), name, [file.name for file in files], Path(scratch)).data
        text, translations = HeldOut.read(files[0]), [row[0] for row in read_rows(files[1])]
        sizes = {name: s["sentences"] for name, s in read_json(files[2])["test"]["sets"].items()}
    figures = {"device": f"{run.tags['device_name']}, {run.tags['precision']}"}
    figures |= {label: run.metrics[key] for key, label in _RUN_FIGURES.items()}
    system = System(name, translations, {**run.params, "evaluate.beam": run.tags["beam"]}, figures)
    source, target = run.params["data.source"], run.params["data.target"]
    synthetic, tokenized = run.tags["synthetic"] == "True", "tok:none" in run.tags["signature"]
    return system, TestSet(text, source, target, rows_by_name(sizes), synthetic, tokenized)


def read_translations(path: Path, test: TestSet, encoding: str) -> System:
    (lines,) = read_aligned_lines([path], encoding)
    if len(lines) != len(test.text.sources):
        raise UserError(
            f"{path} has {len(lines)} lines but the test set has {len(test.text.sources)}. "
            "They must match line for line."
        )
    return System(str(path), lines)


def run_model(folder: Path, test: TestSet, beam: int, device: str) -> System:
    info = ModelInfo.load(folder)
    info.require_direction(test.source or info.source, test.target, str(folder))
    if not any(test.text.sources):
        raise UserError(f"{folder} needs text to translate. Give it with --source-text.")
    translations, figures = translate_and_measure(folder, test.text.sources, beam, device)
    settings = {**info.settings, "engine": info.engine, "evaluate.beam": beam}
    return System(str(folder), translations, {k: str(v) for k, v in settings.items()}, figures)
