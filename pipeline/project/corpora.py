"""The corpora that params.yaml names."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from pipeline.corpus.request import TrainingText
from pipeline.corpus.sample import generate_pairs
from pipeline.errors import UserError
from pipeline.formats.corpora import read_corpus
from pipeline.formats.discovery import group_files
from pipeline.formats.records import Corpus
from pipeline.project.layout import DATA
from pipeline.project.params import CorpusEntry, Data, HeldOutEntry, TrainEntry

log = logging.getLogger(__name__)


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


def training_texts(data: Data) -> list[TrainingText]:
    sample = TrainingText("synthetic sample", generate_pairs(data.sample_pairs))
    return [sample] * bool(data.sample_pairs) + [
        TrainingText(corpus.name, read_corpus(corpus), corpus.weight, entry.update)
        for entry in sorted(data.train, key=lambda entry: entry.update)
        for corpus in list_corpora([entry], data)
    ]


def tracked(name: str) -> Path:
    path = Path(os.path.relpath(name))
    if not path.is_relative_to(DATA):
        raise UserError(
            f"{name} is outside {DATA}/, where DVC would not notice it change. "
            f"Copy it into {DATA}/ and name it there."
        )
    for link in (p for p in (path, *path.parents) if p != DATA and p.is_symlink()):
        if link.is_dir():
            raise UserError(
                f"{link} is a link to a folder. DVC does not look inside one, so {name} would go "
                "stale and never be pushed. Put a copy of the folder there."
            )
        log.warning("DVC will replace the link %s with a copy. Make later changes there.", link)
    return Path(name)
