"""Which target pieces each source piece can call for.

Scoring the whole vocabulary is most of a small model's decoding time, and a sentence needs a few
hundred pieces of it. The table comes from IBM model 1, a word aligner, run on the training ids.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.vocabulary.alignment import MAX_LINKS, align
from pipeline.vocabulary.dataset import SIDES, Dataset

# A smaller vocabulary is scored quickly as it is.
MIN_VOCABULARY = 2000
# How many common pieces are always on the list, and how many more each source piece brings.
WIDTHS = [(100, 10), (200, 30), (500, 100)]


def build_shortlists(dataset: Dataset, pieces: list[str]) -> Iterator[str]:
    """Narrowest first, as `vmap.txt` has it: a source piece, a tab, then its target pieces."""
    links = dataset.tokens["source"] * dataset.tokens["target"] / len(dataset)
    rows = np.arange(0, len(dataset), int(1 + links // MAX_LINKS))
    sources, targets, strengths, _ = align(*(dataset.read(side, rows) for side in SIDES))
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
