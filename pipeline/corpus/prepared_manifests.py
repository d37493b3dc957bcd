"""The manifests of a prepared corpus, and the other files that are derived from its rows."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared_rows import (
    CODED_SPLITS,
    CODES_HEADER,
    codes_file,
    read_rows,
)
from pipeline.storage import read_manifest, write_manifest

MANIFEST_FILE = "corpus.json"
TRAINING_FILE = "train.json"  # the part of that manifest which training needs
DROPPED_FILE = "dropped.jsonl"
# The numbers, from 0, of the lines of valid.tsv whose sources the user's training files have too.
# It has a header, since DVC warns of an empty file.
KNOWN_VALID_FILE = "valid.known.txt"
HELD_OUT_FILE = "held_out.tsv"  # every held-out row, which generated text must not repeat
FORMAT_VERSION = 2
BACK_TRANSLATED = "back-translated"
TAUGHT = "translated by the teacher"
DRAWN = "held out"  # the name of a set that was drawn from the training text
HELD_OUT_SPLITS = ("valid", "test", "general", "new")


def write_corpus_manifest(path: Path, pairs: Sequence[Mapping[str, Any]], both_ways: bool) -> None:
    """Writes a manifest, which has a description of each pair of languages."""
    write_manifest(path, FORMAT_VERSION, {"both_ways": both_ways, "pairs": pairs})


def read_corpus_manifest(path: Path) -> tuple[list[dict[str, Any]], list[bool]]:
    """Returns each pair's description, and whether each way of reading a pair is backwards."""
    manifest = read_manifest(path, FORMAT_VERSION)
    if "pairs" not in manifest:  # version 1 is the description of a single pair
        return [manifest], [False]
    ways = [False, True] if manifest["both_ways"] else [False]
    return manifest["pairs"], ways


def write_derived_files(folder: Path) -> None:
    """Adds the files that later stages depend on in place of the whole corpus.

    These name no corpus file, so that renaming one trains nothing again.
    """
    manifests, ways = read_corpus_manifest(folder / MANIFEST_FILE)
    descriptions = [_describe_training(manifest, len(manifests) > 1) for manifest in manifests]
    write_corpus_manifest(folder / TRAINING_FILE, descriptions, both_ways=len(ways) > 1)
    split_files = [folder / f"{split}.tsv" for split in HELD_OUT_SPLITS]
    held_out = b"".join(path.read_bytes() for path in split_files if path.exists())
    (folder / HELD_OUT_FILE).write_bytes(held_out)
    for split in CODED_SPLITS:
        path = folder / codes_file(split)
        if not path.exists():
            path.write_text(CODES_HEADER)
    write_known_valid_lines(folder)


def write_known_valid_lines(folder: Path) -> None:
    """With the training files as a memory, these lines would never reach the model.

    A drawn set came out of those files, so none of its lines count.
    """
    manifests, _ = read_corpus_manifest(folder / MANIFEST_FILE)
    is_supplied: list[bool] = []
    for manifest in manifests:
        for part in manifest.get("valid", []):
            is_supplied += [part["name"] != DRAWN] * part["pairs"]
    known: list[int] = []
    if any(is_supplied):
        with (folder / DROPPED_FILE).open("rb") as file:
            entries = (json.loads(line) for line in file if b'"in_held_out"' in line)
            dropped_keys = loose_keys(entry["source"] for entry in entries)
        keys = loose_keys(row[0] for row in read_rows(folder / "valid.tsv"))
        known = np.flatnonzero(np.isin(keys, dropped_keys) & is_supplied).tolist()
    (folder / KNOWN_VALID_FILE).write_text("".join(f"{line}\n" for line in ["line", *known]))


def _describe_training(manifest: Mapping[str, Any], several_pairs: bool) -> dict[str, Any]:
    """Any change to what this returns makes every project train again."""
    parts = manifest["train"]
    description = {
        "source": manifest["source"],
        "target": manifest["target"],
        "characters": manifest["lengths"]["characters"],
        "parts": [
            Part(part["pairs"], part["weight"], part["name"] == BACK_TRANSLATED) for part in parts
        ],
    }
    if "update" in parts[-1]:  # the parts that updates brought come last
        description["updates"] = [part.get("update", 0) for part in parts]
    if was_taught(manifest):
        description["taught"] = [part["name"] == TAUGHT for part in parts]
        description["valid_is_teachers"] = is_split_the_teachers(manifest, "valid")
    if several_pairs:
        description["valid_pairs"] = split_size(manifest, "valid")
    return description


def was_taught(manifest: Mapping[str, Any]) -> bool:
    return any(part["name"] == TAUGHT for part in manifest["train"])


def is_split_the_teachers(manifest: Mapping[str, Any], split: str) -> bool:
    is_drawn = any(part["name"] == DRAWN for part in manifest.get(split, []))
    return split in ("valid", "test") and is_drawn and was_taught(manifest)


def split_size(manifest: Mapping[str, Any], split: str) -> int:
    return sum(part["pairs"] for part in manifest.get(split, []))


class Part(NamedTuple):
    """The training rows that came from one corpus."""

    pairs: int
    weight: float
    back_translated: bool
