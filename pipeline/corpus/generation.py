"""Training text that a model makes. It is cleaned, and checked for leaks, like any other."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from pipeline.corpus.prepared import TrainingCorpus
from pipeline.corpus.prepared_manifests import BACK_TRANSLATED, TAUGHT
from pipeline.corpus.prepared_rows import read_rows
from pipeline.corpus.preparing.cleaning import Cleaning
from pipeline.corpus.preparing.held_out import Rows
from pipeline.corpus.preparing.preparation import prepare_corpus
from pipeline.corpus.preparing.request import PreparationRequest, TrainingText
from pipeline.corpus.shards.workers import Workers
from pipeline.model.importers.conversion import UNKNOWN_MARK
from pipeline.text.directions import Direction
from pipeline.text.formats.records import Pair

# It takes lines and a name for the job, and yields each line with its translation.
Translate = Callable[[Iterable[str], str], Iterator[Pair]]


def back_translated(text: Path, translate: Translate, weight: float) -> TrainingText:
    """Makes pairs whose target is a line of `text`, and whose source is its translation."""
    lines = (row[0] for row in read_rows(text))
    translated = _without_garbled(translate(lines, BACK_TRANSLATED))
    pairs = (Pair(source=translation, target=line) for line, translation in translated)
    return TrainingText(BACK_TRANSLATED, pairs, weight)


def taught(pairs: Path) -> TrainingText:
    """Reads a teacher's translations of plain text."""
    return TrainingText(TAUGHT, (Pair(*row) for row in read_rows(pairs)))


def distilled(corpus: TrainingCorpus, translate: Translate) -> Iterator[TrainingText]:
    """Translates the sources part by part, so that each part keeps its weight.

    The texts share one reader of the corpus, so they must be read in order.
    """
    sources = (row[0] for row in corpus.rows())
    for number, part in enumerate(corpus.parts):
        if part.pairs:
            pairs = _without_garbled(translate(islice(sources, part.pairs), f"distilled-{number}"))
            yield TrainingText(f"corpus {number + 1}, distilled", pairs, part.weight)


def _without_garbled(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Empties each translation that lacks a letter, so that cleaning drops and lists it."""
    for line, translation in pairs:
        yield Pair(line, "" if translation.endswith(UNKNOWN_MARK) else translation)


def prepare_generated(
    texts: Mapping[Direction, list[TrainingText]],
    real: list[TrainingCorpus],
    cleaning: Cleaning,
    folder: Path,
    workers: Workers,
) -> dict[str, object]:
    """Cleans the texts, drops what the `real` corpora hold out, and returns the counts."""
    held_out = {"test": {"the held-out text": _held_out_rows(real)}}
    requests = [
        PreparationRequest(
            source=direction.source,
            target=direction.target,
            train=training_texts,
            supplied=held_out,
            held_out_pairs={},
            cleaning=cleaning,
        )
        for direction, training_texts in texts.items()
        if training_texts
    ]
    counts = prepare_corpus(requests, folder, workers)
    return {name: counts[name] for name in ("read", "kept", "dropped")}


def _held_out_rows(corpora: list[TrainingCorpus]) -> Rows:
    """Where there are several directions, each row also stands backwards."""
    rows = corpora[0].held_out_rows()
    if len(corpora) == 1:
        return rows
    backwards: Rows = []
    for source, *references in rows:
        backwards += [(reference, source) for reference in references]
    return rows + backwards
