"""What a stage is handed: the settings and paths that it declares, and no others."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.errors import UserError
from pipeline.process import usable_cores
from pipeline.project import layout
from pipeline.project.graph import UPGRADE_ADVICE, Declaration
from pipeline.project.params import Params
from pipeline.stages.running.request import Request
from pipeline.stages.running.saved_state import SavedState
from pipeline.storage import write_json

if TYPE_CHECKING:
    from pipeline.corpus.prepared import TrainingCorpus

STAGING = layout.SCRATCH / "staging"
# The flow reads this to tell a user's mistake from a crash; DVC gives both one exit status.
ERROR_FILE = layout.SCRATCH / "error.txt"


@dataclass(frozen=True)
class Stage:
    name: str
    declared: Declaration
    params: Params  # reading a setting that is not declared raises AttributeError
    history: Mapping[str, Any]  # the settings of the stages so far, only to label a model with
    request: Request
    state: SavedState

    @property
    def threads(self) -> int:
        return self.params.runtime.threads or usable_cores()

    def input(self, path: Path) -> Path:
        """Returns the path, which must be among the stage's dependencies."""
        self._require_declared(path, self.declared.deps)
        return path

    def training_corpora(self) -> "list[TrainingCorpus]":
        """Returns each direction's training text. With the filter on, that is what it kept."""
        from pipeline.corpus.prepared import TrainingCorpus
        from pipeline.corpus.prepared_manifests import TRAINING_FILE

        is_filtered = (layout.FILTERED / TRAINING_FILE).exists()
        filtered = self.input(layout.FILTERED) if is_filtered else None
        return TrainingCorpus.all_directions(self.input(layout.CORPUS), filtered)

    def folder(self, output: Path) -> Path:
        """Returns where to write an output folder. It moves into place when the stage succeeds."""
        self._require_declared(output, self.declared.outs)
        return self.scratch(output)

    def file(self, output: Path) -> Path:
        """Returns where to write an output file. It moves into place when the stage succeeds."""
        self._require_declared(output, self.declared.outs)
        return self.scratch(output.parent) / output.name

    def scratch(self, name: Path | str) -> Path:
        """Makes a working folder, which lasts until the next stage starts."""
        folder = STAGING / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def leave_unused(self, output: Path, setting: str) -> None:
        layout.write_unused_note(self.folder(output), setting)

    def write_metrics(self, metrics: Mapping[str, Any]) -> None:
        write_json(self.file(layout.metrics_file(self.name)), metrics)

    def _require_declared(self, path: Path, declared: list[Path]) -> None:
        """The path may lie within a declared one, or be a folder that holds one."""
        if not any(path.is_relative_to(other) or other.is_relative_to(path) for other in declared):
            raise UserError(
                f"This project's dvc.yaml does not list {path} for {self.name}. {UPGRADE_ADVICE}"
            )
