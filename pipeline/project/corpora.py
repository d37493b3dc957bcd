"""The corpora that params.yaml names."""

import os
from collections.abc import Sequence
from pathlib import Path

from pipeline.corpus.discovery import group_files
from pipeline.corpus.records import Corpus
from pipeline.errors import UserError
from pipeline.params import CorpusEntry, Data, HeldOutEntry, TrainEntry
from pipeline.project.layout import DATA


def list_corpora(entries: Sequence[CorpusEntry], data: Data) -> list[Corpus]:
    corpora = []
    for entry in entries:
        groups = group_files([tracked(name) for name in entry.files], data.source, data.target)
        weight = entry.weight if isinstance(entry, TrainEntry) else 1.0
        title, references = None, []
        if isinstance(entry, HeldOutEntry):
            title, references = entry.name, [tracked(name) for name in entry.references]
        if (title or references) and len(groups) > 1:
            raise UserError(f"A name or references belong to one corpus, not to {entry.files}.")
        encoding = entry.encoding or data.encoding
        corpora += [
            Corpus(files, data.source, data.target, encoding, weight, title, tuple(references))
            for files in groups
        ]
    return corpora


def tracked(name: str) -> Path:
    if not Path(os.path.abspath(name)).is_relative_to(DATA.absolute()):
        raise UserError(
            f"{name} is outside {DATA}/, where DVC would not notice it change. "
            f"Copy or link it into {DATA}/ and name it there."
        )
    return Path(name)
