"""Bringing a user's corpus files and folders into a project."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.formats.discovery import corpus_files, group_files
from pipeline.formats.records import plain_name


def plan_copies(
    paths: Sequence[Path], source: str, target: str, into: Path, copies: dict[Path, Path]
) -> list[list[str]]:
    """Adds each copy, with its original, to `copies`. Returns each entry's names for params.yaml.

    A folder stays one entry, so that a file which is put there later counts too.
    """

    def free(names: list[Path]) -> list[Path]:
        taken = any(copy.is_relative_to(into / name) for copy in copies for name in names)
        return [into / (str(len(copies)) if taken else "") / name for name in names]

    entries = []
    for group in group_files([path for path in paths if not path.is_dir()], source, target):
        names = [Path(path.name) for path in group]
        if len({plain_name(name) for name in names}) < len(names):  # told apart by their folders
            names = [Path(side, name) for side, name in zip((source, target), names, strict=True)]
        entries.append(names := free(names))
        copies |= dict(zip(names, group, strict=True))
    for folder in filter(Path.is_dir, paths):
        group_files(files := corpus_files(folder, source, target), source, target)
        entries.append(place := free([Path(folder.resolve().name)]))
        copies |= {place[0] / file.relative_to(folder): file for file in files}
    return [[name.as_posix() for name in names] for names in entries]


def copy_corpora(copies: Mapping[Path, Path], project: Path) -> None:
    for copy, original in copies.items():
        (project / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, project / copy)
