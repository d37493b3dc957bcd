"""Reads the rows of a prepared corpus's TSV files, with or without their inline codes."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

# Each of these splits has a second file, which repeats the lines that had inline codes, with them.
CODED_SPLITS = ("train", "test")
CODES_HEADER = "line\tsource\ttarget\n"
BUFFER_BYTES = 1 << 16  # skips lines three times as fast as the default

# This is the number of a line, counted from 1, and its source and target with their inline codes.
CodedRow = tuple[int, list[str]]


def split_sides(lines: bytes) -> list[list[str]]:
    """Splits lines of two cells into the list of sources and the list of targets.

    One split of the whole text is much faster than one for each line.
    """
    cells = lines.replace(b"\n", b"\t").decode().split("\t")
    cells.pop()  # the last line's end leaves an empty one
    return [cells[0::2], cells[1::2]]


def codes_file(split: str) -> str:
    return f"{split}.codes.tsv"


def read_codes(folder: Path, split: str) -> Iterator[CodedRow]:
    """Reads the rows that have inline codes. Some splits, and the oldest corpora, keep none."""
    path = folder / codes_file(split)
    if path.exists():
        for line_number, *row in read_rows(path, start=1):  # after the header
            yield int(line_number), row


def read_rows(
    path: Path, start: int = 0, stop: int | None = None, step: int = 1
) -> Iterator[list[str]]:
    with path.open("rb", BUFFER_BYTES) as file:
        for line in islice(file, start, stop, step):
            yield line[:-1].decode().split("\t")


def skip_lines(file: IO[bytes], count: int) -> int:
    """Returns how many bytes the lines had. `map` keeps this loop out of Python, for speed."""
    return sum(map(len, islice(file, count)))


def in_direction(rows: Iterator[list[str]], backwards: bool) -> Iterator[list[str]]:
    """Backwards, the first reference becomes the source, and any others are left out."""
    if backwards:
        return ([row[1], row[0]] for row in rows)
    return rows


def codes_in_span(folder: Path, split: str, span: range, backwards: bool) -> Iterator[CodedRow]:
    """Reads the coded rows among these lines, and numbers them from the span's start."""
    for line_number, row in read_codes(folder, split):
        if line_number > span.stop:
            return
        if line_number > span.start:
            yield line_number - span.start, row[::-1] if backwards else row


def codes_in_sample(codes: Iterator[CodedRow], step: int) -> Iterator[CodedRow]:
    """Keeps the coded rows among every `step`th line, and numbers them within that sample."""
    for line_number, row in codes:
        index_in_sample, remainder = divmod(line_number - 1, step)
        if remainder == 0:
            yield index_in_sample + 1, row


def with_codes(rows: Iterator[list[str]], codes: Iterator[CodedRow]) -> Iterator[list[str]]:
    """Puts each coded row in the place of its plain one."""
    lines_read = 0
    for line_number, coded_row in codes:
        yield from islice(rows, line_number - lines_read - 1)
        next(rows)
        yield coded_row
        lines_read = line_number
    yield from rows
