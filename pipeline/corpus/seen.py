"""The source sentences that a model trained on, as hashes, so that no score counts them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.keys import Keys, loose_keys
from pipeline.corpus.prepared_rows import read_rows
from pipeline.errors import UserError

SEEN_FILE = "seen.npz"
FORMAT_VERSION = 1


def write_seen(folder: Path, parts: Sequence[Keys]) -> None:
    # Sorting and dropping repeats is far quicker than np.unique, which hashes.
    keys = np.concatenate(parts)
    keys.sort()
    is_first = np.ones(len(keys), dtype=bool)
    is_first[1:] = keys[1:] != keys[:-1]
    np.savez(folder / SEEN_FILE, format_version=FORMAT_VERSION, sources=keys[is_first])


def read_seen(folder: Path) -> Keys | None:
    """Returns None for an export, an imported model, or one from a release that kept no record."""
    path = folder / SEEN_FILE
    if not path.exists():
        return None
    with np.load(path) as stored:
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} is from a newer nmtflow. Upgrade nmtflow.")
        return np.asarray(stored["sources"])


def seen_by_model(folder: Path) -> Keys | None:
    """Reads the model's record, or else works it out from the project that the model lies in."""
    seen = read_seen(folder)
    if seen is not None:
        return seen
    parent = folder.resolve().parent
    if parent.name == "artifacts" and folder.name in ("model", "export"):
        return _seen_in_project(parent)
    return None


def _seen_in_project(artifacts: Path) -> Keys | None:
    seen = read_seen(artifacts / "model")
    if seen is not None:
        return seen
    training_text = artifacts / "corpus/train.tsv"
    if not training_text.exists():
        return None
    sources = (row[0] for row in read_rows(training_text))
    return np.unique(loose_keys(sources))


def were_seen(sources: Iterable[str], seen: Keys) -> NDArray[np.bool_]:
    return np.isin(loose_keys(sources), seen)
