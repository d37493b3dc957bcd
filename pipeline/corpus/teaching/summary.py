"""What later stages need to know of the teacher. It lies beside the prepared corpus."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pipeline.storage import read_manifest, write_manifest

SUMMARY_FILE = "teacher.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class TeacherSummary:
    name: str
    licence: str | None = None
    # By the name of each direction, its translations of an even sample of the test sources.
    test_translations: dict[str, dict[str, str]] = field(default_factory=dict)

    def save(self, corpus: Path) -> None:
        write_manifest(corpus / SUMMARY_FILE, FORMAT_VERSION, asdict(self))

    @classmethod
    def named_in(cls, settings: Mapping[str, Any]) -> "TeacherSummary | None":
        """A model's settings have only its teacher's name."""
        name = settings.get("distillation.teacher_model") or settings.get("distillation.teacher")
        return cls(name) if name else None

    @classmethod
    def load(cls, corpus: Path) -> "TeacherSummary | None":
        """Returns None if the project has no teacher."""
        if not (corpus / SUMMARY_FILE).exists():
            return None
        return cls(**read_manifest(corpus / SUMMARY_FILE, FORMAT_VERSION))
