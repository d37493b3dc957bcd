"""What becomes of each training row: a reason for dropping it, or the split that it goes to."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.held_out import Rows
from pipeline.corpus.keys import exact_key, loose_key
from pipeline.corpus.request import Request
from pipeline.corpus.rules import CODES, CURES, REASONS
from pipeline.corpus.splitting import default_held_out, held_out_of_update, hold_out, shuffled
from pipeline.corpus.superseding import find_superseded
from pipeline.corpus.survey import Survey, joined
from pipeline.errors import UserError

log = logging.getLogger(__name__)

FATES = ("train", *CURES, "valid", "test", "new")
TRAIN = CODES["kept"]

Fates = NDArray[np.uint8]


def decide_fates(request: Request, surveys: Sequence[Survey]) -> Fates:
    for text, survey in zip(request.train, surveys, strict=True):
        if len(survey.verdicts) == 0:
            raise UserError(f"{text.name} holds no pairs. `nmtflow corpus` shows how it is read.")
    fates: Fates = joined(surveys, "verdicts")
    sizes = [len(survey.verdicts) for survey in surveys]
    updates = np.repeat(np.array([text.update for text in request.train], np.uint16), sizes)
    if request.update:
        kept, files = np.flatnonzero(fates == TRAIN), np.repeat(np.arange(len(sizes)), sizes)
        sources, pairs, dates = (
            joined(surveys, field)[kept] for field in ("exact_source_keys", "pair_keys", "dates")
        )
        old = find_superseded(sources, pairs, files[kept], dates, updates[kept] > 0)
        fates[kept[old]] = CODES["superseded"]
    if request.cleaning.duplicates:
        kept = np.flatnonzero(fates == TRAIN)
        _, first = np.unique(joined(surveys, "pair_keys")[kept], return_index=True)
        fates[np.delete(kept, first)] = CODES["duplicate"]
    # An update is often the whole memory again, with a few new units.
    repeated = (updates > 0) & np.isin(fates, [CODES["duplicate"], CODES["in_held_out"]])
    expected = repeated | (fates == CODES["superseded"])
    _limit_dropping(fates[~expected], request.cleaning.max_dropped_share)
    _split(request, surveys, fates)
    if request.update:
        _split_update(request, surveys, fates, updates == request.update)
    return fates


def _limit_dropping(fates: Fates, max_share: float) -> None:
    dropped = np.bincount(fates, minlength=len(REASONS))[1:]
    if dropped.sum() > max_share * len(fates) or fates.all():
        worst = REASONS[1 + int(dropped.argmax())]
        raise UserError(
            f"Cleaning would drop {dropped.sum():,} of {len(fates):,} pairs, {dropped.max():,} of "
            f"them by the rule {worst}. {CURES[worst]}"
        )


def _split(request: Request, surveys: Sequence[Survey], fates: Fates) -> None:
    keys, usable = joined(surveys, "source_keys"), int((fates == TRAIN).sum())
    for split, rows in request.fixed.items():
        _keep_out(split, rows, surveys, fates)
    unseen = True if request.parent_seen is None else ~np.isin(keys, request.parent_seen)
    for split in ("test", "valid"):
        if request.supplied.get(split) == {} and split not in request.fixed:
            pairs = request.held_out_pairs[split] or default_held_out(usable)
            if 2 * pairs > np.sum((fates == TRAIN) & unseen) and not np.all(unseen):
                raise UserError(
                    f"The parent trained on too much of this text to hold {pairs} pairs out of "
                    "the rest. Give validation and test files, or set fine_tune.parent=null."
                )
            chosen = hold_out(shuffled(keys, request.draw), (fates == TRAIN) & unseen, pairs)
            fates[chosen] = FATES.index(split)
    if not (fates == TRAIN).any():
        raise UserError("Nothing is left to train on. Add text, or give validation and test files.")


def _split_update(
    request: Request, surveys: Sequence[Survey], fates: Fates, newest: NDArray[np.bool_]
) -> None:
    """Holds out some of the sources that only the newest update has."""
    keys, usable = joined(surveys, "source_keys"), newest & (fates == TRAIN)
    if not usable.any():
        counts = np.bincount(fates[newest])
        raise UserError(
            f"The update brings nothing to train on: of its {newest.sum():,} pairs, "
            + ", ".join(f"{n:,} are {FATES[code]}" for code, n in enumerate(counts) if n)
            + "."
        )
    if "new" not in request.fixed:
        fresh = usable & ~np.isin(keys, keys[~newest])
        if request.parent_seen is not None:
            fresh &= ~np.isin(keys, request.parent_seen)
        if pairs := held_out_of_update(len(np.unique(keys[fresh]))):
            fates[hold_out(shuffled(keys, request.draw), fresh, pairs)] = FATES.index("new")


def _keep_out(split: str, rows: Rows, surveys: Sequence[Survey], fates: Fates) -> None:
    """A fixed set's sources stay out of training, however they are translated now."""
    sources = np.array([loose_key(row[0]) for row in rows], np.uint64)
    pairs = np.array([exact_key(f"{row[0]}\t{row[1]}\n") for row in rows], np.uint64)
    keys = joined(surveys, "source_keys")
    found = (fates == TRAIN) & np.isin(keys, sources)
    fates[found] = CODES["in_held_out"]
    fates[found & np.isin(joined(surveys, "pair_keys"), pairs)] = FATES.index(split)
    if np.isin(sources, keys).mean() < 0.5:
        log.warning(
            f"Most of the {split} set is no longer in the corpus. It stays, so that scores "
            "can be compared; `nmtflow redraw` draws new sets."
        )
