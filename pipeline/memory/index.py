"""Finding units by their words: tantivy proposes, and rapidfuzz measures."""

import json
from collections.abc import Iterable, Sequence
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


class Index:
    """Without a folder it is held in memory. A file's units and its stamp change together."""

    def __init__(self, folder: Path | None = None) -> None:
        self._schema = _schema()
        self._index = tantivy.Index(self._schema, str(folder) if folder else None)
        self._index.config_reader("manual")
        self.reload()

    def reload(self) -> None:
        self._index.reload()
        self._searcher = self._index.searcher()

    def stamp(self, file: int) -> str | None:
        found = self._contents(self._searcher, self._term("key", -1 - file), 1)
        return found[0].decode() if found else None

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
        query, searcher = self._term("key", key_of(words)), self._searcher
        most = searcher.doc_freq("key", key_of(words))
        return [_read(found)[1] for found in self._contents(searcher, query, most)] if most else []

    def near(self, words: Sequence[str]) -> list[Near]:
        """The most similar first."""
        searcher, chosen, postings = self._searcher, list[tuple[Occur, Query]](), 0
        counts = sorted((searcher.doc_freq("terms", term), term) for term in set(_terms(words)))
        for count, term in [entry for entry in counts if entry[0]][:MAX_TERMS]:
            if (postings := postings + count) > MAX_POSTINGS and len(chosen) > 1:
                break
            chosen.append((Occur.Should, self._term("terms", term)))
        found = map(_read, self._contents(searcher, Query.boolean_query(chosen), CANDIDATES))
        near = (Near(Levenshtein.normalized_similarity(words, w), w, unit) for w, unit in found)
        return sorted(
            (match for match in near if match.similarity >= MIN_SIMILARITY),
            key=lambda match: (-match.similarity, match.words),
        )

    def _term(self, field: str, value: int | str) -> Query:
        return Query.term_query(self._schema, field, value, "freq" if field == "terms" else "basic")

    @staticmethod
    def _contents(searcher: tantivy.Searcher, query: Query, most: int) -> list[bytes]:
        hits = searcher.search(query, most, count=False).hits
        return [searcher.doc(address)["content"][0] for _, address in hits]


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


def _read(content: bytes) -> tuple[list[str], Unit]:
    words, texts, *facts = json.loads(content)
    return words.split(), Unit(tuple(texts), *facts)
