"""One streaming reader a format. To add one, write a `Reader` and list it here."""

from collections.abc import Iterator

from pipeline.corpus.formats.aligned import read_aligned
from pipeline.corpus.formats.delimited import read_csv, read_tsv
from pipeline.corpus.formats.jsonl import read_jsonl
from pipeline.corpus.formats.po import read_po
from pipeline.corpus.formats.tmx import read_tmx
from pipeline.corpus.formats.xliff import read_xliff
from pipeline.corpus.formats.xlsx import read_xlsx
from pipeline.corpus.records import Corpus, Pair, Reader, Record, format_suffix
from pipeline.text import flatten

READERS: dict[str, Reader] = {
    ".tsv": read_tsv,
    ".tab": read_tsv,
    ".txt": read_tsv,
    ".csv": read_csv,
    ".xlsx": read_xlsx,
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
    ".tmx": read_tmx,
    ".xliff": read_xliff,
    ".xlf": read_xliff,
    ".po": read_po,
}


def read_corpus(corpus: Corpus) -> Iterator[Record]:
    """Every entry in order, each side of a pair as one trimmed line."""
    reader = read_aligned if len(corpus.files) == 2 else READERS[format_suffix(corpus.path)]
    for record in reader(corpus):
        if isinstance(record, Pair):
            record = Pair(flatten(record.source), flatten(record.target))
        yield record
