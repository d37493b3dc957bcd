"""The source sentences that a model trained on, as hashes, so that no score counts them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.keys import Keys, loose_keys
from pipeline.corpus.prepared import read_rows
from pipeline.errors import UserError

SEEN_FILE = "seen.npz"
FORMAT_VERSION = 1


def write_seen(folder: Path, parts: Sequence[Keys]) -> None:
    (keys := np.concatenate(parts)).sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]  # np.unique hashes, far slower
    np.savez(folder / SEEN_FILE, format_version=FORMAT_VERSION, sources=keys)


def read_seen(folder: Path) -> Keys | None:
    """None for an export, an imported model, or one from a release that kept no record."""
    if not (folder / SEEN_FILE).exists():
        return None
    with np.load(folder / SEEN_FILE) as stored:
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder / SEEN_FILE} is from a newer nmtflow. Upgrade nmtflow.")
        return np.asarray(stored["sources"])


def seen_by_model(folder: Path) -> Keys | None:
    """In a project's artifacts, the record may be beside it; or only the training text is."""
    home, seen = folder.resolve().parent, read_seen(folder)
    if seen is not None or home.name != "artifacts" or folder.name not in ("model", "export"):
        return seen
    if (seen := read_seen(home / "model")) is None and (text := home / "corpus/train.tsv").exists():
        return np.unique(loose_keys(row[0] for row in read_rows(text)))
    return seen


def were_seen(sources: Iterable[str], seen: Keys) -> NDArray[np.bool_]:
    return np.isin(loose_keys(sources), seen)
