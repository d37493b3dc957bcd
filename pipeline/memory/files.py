"""A memory in the user's files, with an index on disk that follows them."""

import json
import logging
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from pipeline.errors import UserError
from pipeline.formats.corpora import read_corpus
from pipeline.formats.discovery import group_files
from pipeline.formats.records import Corpus, Pair
from pipeline.memory.corrections import append_correction, corrections_file, read_corrections
from pipeline.memory.index import Index
from pipeline.memory.units import Unit
from pipeline.storage import cache_folder
from pipeline.text.lines import flatten

log = logging.getLogger(__name__)

INDEX_VERSION = 1  # part of its folder's name, so another version is simply built anew


class _Source(NamedTuple):
    files: tuple[Path, ...]
    read: Callable[[], Iterator[Unit]]

    def stamp(self) -> str:
        states = ((file, file.stat()) for file in self.files if file.exists())
        return json.dumps([(str(f), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in states])


class Memory:
    """Several threads and processes may share one."""

    def __init__(
        self, paths: Sequence[Path], source: str, target: str, fixed: Sequence[Path] = ()
    ) -> None:
        """The `fixed` files are older than any other, and take no corrections."""
        paths, self._languages = [path.absolute() for path in paths], (source, target)
        self._corrections = [corrections_file(path.resolve()) for path in paths]
        self._sources = [
            _Source(files, partial(_read, Corpus(files, source, target)))
            for files in group_files([*fixed, *paths], source, target)
        ]
        self._sources += [
            _Source((path,), partial(read_corrections, path, source, target))
            for path in self._corrections
        ]
        name = json.dumps(
            [INDEX_VERSION, source, target, *(str(p.absolute()) for p in (*fixed, *paths))]
        )
        folder = cache_folder() / "memories" / sha256(name.encode()).hexdigest()[:16]
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file_lock, self._thread_lock = FileLock(f"{folder}.lock"), threading.Lock()
        self._stamps = dict[int, str]()
        with self._file_lock:
            try:
                self._open(folder)
            except ValueError:  # tantivy's word for a damaged index
                shutil.rmtree(folder)
                self._open(folder)

    def current(self) -> Index:
        """A file that cannot be read now, perhaps because it is being saved, stays as it was."""
        with self._thread_lock:
            for number, source in enumerate(self._sources):
                if source.stamp() != self._stamps[number]:
                    try:
                        with self._file_lock:
                            self._follow(number, source)
                    except UserError as error:
                        log.warning("The memory stays as it was: %s", error)
        return self._index

    @property
    def takes_corrections(self) -> bool:
        return bool(self._corrections)

    def add(self, source: str, target: str) -> None:
        sides = dict(zip(self._languages, (flatten(source), flatten(target)), strict=True))
        try:
            with self._thread_lock, self._file_lock:
                append_correction(self._corrections[0], sides)
        except OSError as error:
            raise UserError(f"The correction was not kept: {error}") from None

    def _open(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._index = Index(folder)
        for number, source in enumerate(self._sources):
            self._follow(number, source)
        while self._index.stamp(number := number + 1):  # files that a folder no longer has
            self._index.replace_file(number, [])

    def _follow(self, number: int, source: _Source) -> None:
        self._stamps[number] = stamp = source.stamp()
        self._index.reload()  # another process may have done it
        if self._index.stamp(number) != stamp:
            if source.files[0] not in self._corrections:
                log.info("Indexing %s.", source.files[0].name)
            self._index.replace_file(number, source.read(), stamp)


def _read(corpus: Corpus) -> Iterator[Unit]:
    pairs = (record for record in read_corpus(corpus) if isinstance(record, Pair) and all(record))
    if not (first := next(pairs, None)):
        raise UserError(
            f"The memory {corpus.name} holds no pairs from {corpus.source} to {corpus.target}. "
            "`nmtflow corpus` shows how it is read."
        )
    yield Unit.of(first)
    yield from map(Unit.of, pairs)
