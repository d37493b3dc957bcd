"""Finding units by their words: tantivy proposes, and rapidfuzz measures."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import tantivy
from rapidfuzz.distance import Levenshtein
from tantivy import Occur, Query

from pipeline.annotations.matches import MIN_SIMILARITY
from pipeline.memory.units import Unit, key_of

CANDIDATES = 30
# A query takes its rarest terms, until it has this many or they are in this many units.
MAX_TERMS, MAX_POSTINGS = 24, 60_000
WRITER_BYTES = 100_000_000


class Near(NamedTuple):
    similarity: float  # one less the edit distance in words, over the longer text's words
    words: list[str]
    unit: Unit


def _schema() -> tantivy.Schema:
    fields = tantivy.SchemaBuilder()
    fields.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    fields.add_integer_field("key", indexed=True).add_integer_field("file", indexed=True)
    return fields.add_bytes_field("content", stored=True).build()


class _Snapshot:
    """The index at one moment, and what has been read from it."""

    def __init__(self, searcher: tantivy.Searcher, remembered: int) -> None:
        self.searcher = searcher
        self.unit_at = lru_cache(remembered)(partial(_unit_at, searcher))
        self.count = lru_cache(remembered)(partial(searcher.doc_freq, "terms"))

    def units(self, query: Query, most: int) -> list[tuple[list[str], Unit]]:
        hits = self.searcher.search(query, most, count=False).hits
        return [self.unit_at(address.segment_ord, address.doc) for _, address in hits]


def _unit_at(searcher: tantivy.Searcher, segment: int, number: int) -> tuple[list[str], Unit]:
    content = searcher.doc(tantivy.DocAddress(segment, number))["content"][0]
    words, texts, *facts = json.loads(content.decode())
    return words.split(), Unit(tuple(texts), *facts)


class Index:
    """Without a folder it is held in memory. A file's units and its stamp change together.

    It keeps the last `remembered` units that it has read, which repays for many look-ups in a row.
    """

    def __init__(self, folder: Path | None = None, remembered: int = 0) -> None:
        self._schema, self._remembered = _schema(), remembered
        self._index = tantivy.Index(self._schema, str(folder) if folder else None)
        self._index.config_reader("manual")
        self.reload()

    def reload(self) -> None:
        self._index.reload()
        self._snapshot = _Snapshot(self._index.searcher(), self._remembered)

    def stamp(self, file: int) -> str | None:
        searcher = self._snapshot.searcher
        hits = searcher.search(self._term("key", -1 - file), 1, count=False).hits
        return searcher.doc(hits[0][1])["content"][0].decode() if hits else None

    def replace_file(self, file: int, units: Iterable[Unit], stamp: str = "") -> None:
        counted = _counted(units)
        writer = self._index.writer(WRITER_BYTES, num_threads=1)

        def add(key: int, content: bytes, terms: Sequence[str] = ()) -> None:
            document = tantivy.Document(terms=" ".join(terms))
            document.add_integer("key", key)
            document.add_integer("file", file)
            document.add_bytes("content", content)
            writer.add_document(document)

        try:
            writer.delete_documents_by_query(self._term("file", file))
            for texts, (changed, times, line) in counted.items():
                whole = Unit((*texts.decode().split("\t"),), True, file, changed, times, line)
                for unit in (whole, *whole.sentences()):
                    words = unit.words
                    content = json.dumps([" ".join(words), *unit], ensure_ascii=False)
                    add(key_of(words), content.encode(), _terms(words))
            add(-1 - file, stamp.encode())
            writer.commit()
        finally:
            writer.wait_merging_threads()  # which gives up its lock
        self.reload()

    def with_words(self, words: Sequence[str]) -> list[Unit]:
        query, snapshot = self._term("key", key_of(words)), self._snapshot
        most = snapshot.searcher.doc_freq("key", key_of(words))
        return [unit for _, unit in snapshot.units(query, most)] if most else []

    def near(self, words: Sequence[str]) -> list[Near]:
        """The most similar first."""
        snapshot, chosen, postings = self._snapshot, list[tuple[Occur, Query]](), 0
        counts = sorted((snapshot.count(term), term) for term in set(_terms(words)))
        for count, term in [entry for entry in counts if entry[0]][:MAX_TERMS]:
            if (postings := postings + count) > MAX_POSTINGS and len(chosen) > 1:
                break
            chosen.append((Occur.Should, self._term("terms", term)))
        matches = []
        for others, unit in snapshot.units(Query.boolean_query(chosen), CANDIDATES):
            shorter, longer = sorted((len(words), len(others)))
            if shorter >= MIN_SIMILARITY * longer:  # or their lengths alone differ too much
                similarity = Levenshtein.normalized_similarity(words, others)
                if similarity >= MIN_SIMILARITY:
                    matches.append(Near(similarity, others, unit))
        return sorted(matches, key=lambda match: (-match.similarity, match.words))

    def _term(self, field: str, value: int | str) -> Query:
        return Query.term_query(self._schema, field, value, "freq" if field == "terms" else "basic")


def _counted(units: Iterable[Unit]) -> dict[bytes, tuple[int, int, int]]:
    """Each distinct unit, with its last change, how often it came and its last line."""
    counted: dict[bytes, tuple[int, int, int]] = {}
    for line, unit in enumerate(units):
        changed, times, _ = counted.get(texts := "\t".join(unit.texts).encode(), (0, 0, 0))
        counted[texts] = max(changed, unit.changed), times + 1, line
    return counted


def _terms(words: Sequence[str]) -> list[str]:
    """Pairs of words too: they are rare where single words are not, and tell of their order."""
    return [*words, *map("+".join, pairwise(["", *words, ""]))] if words else []
