"""The first pass over a corpus: text goes to a spool file, a few numbers stay in memory."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.diagnostics import SAMPLE_PAIRS, find_slip
from pipeline.corpus.keys import exact_key, loose_key
from pipeline.corpus.rules import CODES, Lengths, PairRules, relative_lengths
from pipeline.formats.records import Dated, Pair, Record, Skipped, Tagged

log = logging.getLogger(__name__)

PROGRESS_PAIRS = 250_000


@dataclass
class Survey:
    """One entry a pair in each array."""

    verdicts: NDArray[np.uint8]
    source_keys: NDArray[np.uint64]
    pair_keys: NDArray[np.uint64]
    source_lengths: Lengths
    target_lengths: Lengths
    skipped: Counter[str]
    sample: list[Pair]
    slip: tuple[int, int] | None
    # Only where updates need them:
    exact_source_keys: NDArray[np.uint64]
    dates: NDArray[np.int64]
    target_keys: NDArray[np.uint64]  # only where there are several directions


@dataclass(frozen=True)
class Forbidden:
    """The loose keys of the validation and test sentences."""

    sources: set[int]
    targets: set[int]
    across: bool  # directions: then a sentence is held out of both sides


def survey_corpus(
    name: str,
    records: Iterable[Record],
    rules: PairRules,
    forbidden: Forbidden,
    spool: IO[str],
    with_dates: bool,
) -> Survey:
    verdicts, keys, lengths = array("B"), array("Q"), array("I")
    exact_sources, dates, target_keys = array("Q"), array("q"), array("Q")
    skipped: Counter[str] = Counter()
    sample: list[Pair] = []
    for record in records:
        if isinstance(record, Skipped):
            skipped[record.reason] += 1
            continue
        source, target = record
        line, source_key = f"{source}\t{target}\n", loose_key(source)
        verdict = rules.verdict(record)
        if verdict == "kept" and forbidden.sources:
            leaks = source_key in forbidden.sources or loose_key(target) in forbidden.targets
            verdict = "in_held_out" if leaks else verdict
        spool.write(
            line[:-1] + "\t{}\t{}\n".format(*record.coded) if isinstance(record, Tagged) else line
        )
        verdicts.append(CODES[verdict])
        keys.extend((source_key, exact_key(line)))
        lengths.extend((len(source), len(target)))
        if with_dates:
            exact_sources.append(exact_key(source))
            dates.append(record.changed if isinstance(record, Dated) else 0)
        if forbidden.across:
            target_keys.append(loose_key(target))
        if len(sample) < SAMPLE_PAIRS:
            sample.append(record)
        if len(verdicts) % PROGRESS_PAIRS == 0:
            log.info("%s: %s pairs read", name, f"{len(verdicts):,}")

    codes = np.frombuffer(verdicts, np.uint8)
    source_keys, pair_keys = np.frombuffer(keys, np.uint64).reshape(-1, 2).T
    source_lengths, target_lengths = np.frombuffer(lengths, np.uint32).reshape(-1, 2).T
    relative = relative_lengths(source_lengths, target_lengths)
    if max_ratio := rules.cleaning.max_ratio:
        lopsided = np.abs(relative[0] - relative[1]) > np.log(max_ratio)
        filled = (source_lengths > 0) & (target_lengths > 0)
        codes[lopsided & filled & (codes == CODES["kept"])] = CODES["length_ratio"]
    slip = find_slip(*relative)
    arrays = codes, source_keys, pair_keys, source_lengths, target_lengths
    return Survey(
        *arrays, skipped, sample, slip, *map(np.asarray, (exact_sources, dates, target_keys))
    )


def joined(surveys: Sequence[Survey], field: str) -> NDArray[Any]:
    return np.concatenate([getattr(survey, field) for survey in surveys])
