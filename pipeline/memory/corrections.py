"""Corrections that a server was sent. They lie beside the memory, which is never written to."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import UserError
from pipeline.memory.units import Unit
from pipeline.text import languages

FORMAT_VERSION = 1


def corrections_file(memory: Path) -> Path:
    return memory.with_name(f"{memory.name}.corrections.jsonl")


def append_correction(path: Path, sides: dict[str, str]) -> None:
    """On disk when this returns. The file is a JSON Lines corpus, so it can be trained on."""
    entry = {"format_version": FORMAT_VERSION, "changed": int(time.time()), "translation": sides}
    with path.open("a+b") as file:
        file.seek(0)
        last = (content := file.read()).rpartition(b"\n")[2]
        if _is_torn(last):
            file.truncate(len(content) - len(last))
        start = b"\n" * bool(last and not _is_torn(last))
        file.write(start + json.dumps(entry, ensure_ascii=False).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def read_corrections(path: Path, source: str, target: str) -> Iterator[Unit]:
    *lines, last = path.read_bytes().split(b"\n") if path.exists() else [b""]
    for number, line in enumerate([*lines, *[last] * (not _is_torn(last))], 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            if entry["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} is from a newer nmtflow. Upgrade nmtflow.")
            sides = [
                [
                    text.strip()
                    for tag, text in entry["translation"].items()
                    if languages.matches(tag, side)
                ]
                for side in (source, target)
            ]
            if all(sides):  # a memory may serve several languages
                yield Unit((sides[0][0], sides[1][0]), changed=int(entry["changed"]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"Line {number} of {path} is damaged. Mend it or delete it.") from None


def _is_torn(last_line: bytes) -> bool:
    """By a kill in the middle of a write, which was then never confirmed."""
    try:
        json.loads(last_line or b"0")
    except ValueError:
        return True
    return False
