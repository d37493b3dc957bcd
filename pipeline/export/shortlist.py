"""Which target pieces each source piece can call for.

Scoring the whole vocabulary is most of a small model's decoding time, and a sentence needs a few
hundred pieces of it. The table comes from IBM model 1, a word aligner, run on the training ids.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.dataset import Dataset, Ids

# A smaller vocabulary is scored quickly as it is.
MIN_VOCABULARY = 2000
# How many common pieces are always on the list, and how many more each source piece brings.
WIDTHS = [(100, 10), (200, 30), (500, 100)]
MAX_LINKS = 20_000_000
ALIGNMENT_ROUNDS = 4


def build_shortlists(dataset: Dataset, pieces: list[str]) -> Iterator[str]:
    """Narrowest first, as `vmap.txt` has it: a source piece, a tab, then its target pieces."""
    sources, targets, strengths = _align(dataset)
    for common_pieces, per_source in WIDTHS:
        common = np.argsort(-dataset.piece_counts, kind="stable")[:common_pieces]
        rare = np.flatnonzero(~np.isin(targets, common))
        order = rare[np.lexsort((-strengths[rare], sources[rare]))]
        cuts = np.searchsorted(sources[order], np.arange(1, len(pieces)))
        lines = ["\t" + " ".join(pieces[piece] for piece in common)]
        for source, chosen in enumerate(np.split(targets[order], cuts)):
            # A piece may always stand for itself, as in names and numbers.
            wanted = dict.fromkeys([source, *chosen[:per_source].tolist()])
            lines.append(f"{pieces[source]}\t" + " ".join(pieces[piece] for piece in wanted))
        yield "\n".join(lines) + "\n"


def _align(dataset: Dataset) -> tuple[Ids, Ids, np.ndarray]:
    """Each source and target piece that meet, and the chance that one translates as the other."""
    links = dataset.tokens["source"] * dataset.tokens["target"] / len(dataset)
    rows = np.arange(0, len(dataset), int(1 + links // MAX_LINKS))
    source, source_lengths = dataset.read("source", rows)
    target, target_lengths = dataset.read("target", rows)
    # A link joins a target token to one token of its source sentence.
    fan_out = np.repeat(source_lengths, target_lengths)
    token = np.repeat(np.arange(len(target)), fan_out)
    first_source = np.repeat(source_lengths.cumsum() - source_lengths, target_lengths)
    places = (first_source - (fan_out.cumsum() - fan_out))[token] + np.arange(len(token))
    size = len(dataset.piece_counts)
    keys, link = np.unique(source[places] * size + target[token], return_inverse=True)
    sources, targets = np.divmod(keys, size)
    chances = np.ones(len(keys))
    for _ in range(ALIGNMENT_ROUNDS):
        weights = chances[link]
        counts = np.bincount(link, weights / np.bincount(token, weights)[token])
        chances = counts / np.bincount(sources, counts)[sources]
    return sources, targets, chances
