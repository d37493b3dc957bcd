"""What each version of the graph changed, beyond declaring more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.corpus.prepared_manifests import (
    KNOWN_VALID_FILE,
    MANIFEST_FILE,
    TRAINING_FILE,
    read_corpus_manifest,
    write_corpus_manifest,
    write_derived_files,
    write_known_valid_lines,
)
from pipeline.corpus.preparing.fixed_sets import FixedSets
from pipeline.project import layout
from pipeline.project.graph import recorded_settings, recorded_stages
from pipeline.project.held_out import describe_drawn_sets
from pipeline.project.params import Data
from pipeline.project.upgrade_undo import replacing_output
from pipeline.storage import read_json, write_json

CORPUS_MANIFESTS = [
    layout.CORPUS / MANIFEST_FILE,
    layout.CORPUS / TRAINING_FILE,
    layout.FILTERED / TRAINING_FILE,
    layout.GENERATED / MANIFEST_FILE,
    layout.GENERATED / TRAINING_FILE,
]
# A step may add any file, but replace only these, of which the upgrade keeps copies.
REPLACED_OUTPUTS = [*CORPUS_MANIFESTS, layout.HELD_OUT]


@dataclass(frozen=True)
class Step:
    """Leads to one version of the graph from the version before."""

    migrate_outputs: Callable[[], None]  # makes them what a new run would have written
    new_stages: Sequence[str] = ()
    # By stage, the dependencies and settings that narrower ones replace.
    retired: Mapping[str, Sequence[Path | str]] = field(default_factory=dict)


def _add_training_files_and_held_out_sets() -> None:
    if layout.CORPUS.exists():
        _complete_if_needed(layout.CORPUS)
        with replacing_output(layout.HELD_OUT) as new_file:
            _sets_in_recorded_corpus().save(new_file)


def _complete_if_needed(corpus: Path) -> None:
    """The first release wrote a corpus without train.json and the files that go with it."""
    if (corpus / MANIFEST_FILE).exists() and not (corpus / TRAINING_FILE).exists():
        write_derived_files(corpus)


def _sets_in_recorded_corpus() -> FixedSets:
    """Version 1 of the graph keeps the sets that it drew nowhere but in the prepared corpus."""
    settings = recorded_settings(recorded_stages().get("prepare", {}))
    if "data" not in settings:
        return FixedSets()
    return FixedSets.from_corpus(layout.CORPUS, describe_drawn_sets(Data(**settings["data"])))


def _add_outputs_of_unused_filter() -> None:
    if layout.CORPUS.exists():
        layout.FILTERED.mkdir(exist_ok=True)
        if not any(layout.FILTERED.iterdir()):
            layout.write_unused_note(layout.FILTERED, "filter.enabled")
        if not layout.metrics_file("filter").exists():
            write_json(layout.metrics_file("filter"), {})


def _rewrite_corpus_manifests() -> None:
    """Manifests of version 1 get the bytes that their stages would write for the same corpus.

    When such a stage next runs, say after a file was renamed, DVC then sees no reason to train.
    """
    _complete_if_needed(layout.GENERATED)
    for corpus in (layout.CORPUS, layout.GENERATED):
        if (corpus / MANIFEST_FILE).exists() and not (corpus / KNOWN_VALID_FILE).exists():
            write_known_valid_lines(corpus)
    for path in CORPUS_MANIFESTS:
        if path.exists() and read_json(path).get("format_version") == 1:
            pairs, _ = read_corpus_manifest(path)
            with replacing_output(path) as new_file:
                write_corpus_manifest(new_file, pairs, both_ways=False)


STEPS = {
    2: Step(
        _add_training_files_and_held_out_sets,
        retired={name: [layout.CORPUS] for name in ("reverse", "generate", "tokenize", "train")},
    ),
    3: Step(_add_outputs_of_unused_filter, new_stages=["filter"]),
    4: Step(_rewrite_corpus_manifests, retired={"train": ["distillation"]}),
}


def steps_after(version: int) -> list[Step]:
    return [step for step_version, step in STEPS.items() if step_version > version]
