"""What one pair of languages is prepared from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.corpus.keys import Keys
from pipeline.corpus.prepared_manifests import DRAWN
from pipeline.corpus.preparing.cleaning import Cleaning
from pipeline.corpus.preparing.held_out import Rows
from pipeline.text.formats.records import Record


@dataclass(frozen=True)
class TrainingText:
    name: str
    records: Iterable[Record]
    weight: float = 1.0
    update: int = 0  # the number of the update that brought it


@dataclass(frozen=True)
class PreparationRequest:
    source: str
    target: str
    train: Sequence[TrainingText]  # older updates first
    # The user's own sets, by split (valid, test and maybe general) and then by name. A split that
    # is listed without any set is drawn from the training text.
    supplied: Mapping[str, Mapping[str, Rows]]
    held_out_pairs: Mapping[str, int | None]  # how many to draw for a split; None is the default
    cleaning: Cleaning
    synthetic: bool = False
    fixed: Mapping[str, Rows] = field(default_factory=dict)  # splits that an earlier run drew
    draw: int = 0  # Each number draws other sentences.
    parent_seen: Keys | None = None  # the sources that the parent model trained on
    both_ways: bool = False

    @property
    def newest_update(self) -> int:
        """The number of the last update, or 0 if there was none."""
        return self.train[-1].update

    def must_draw(self, split: str) -> bool:
        return split in self.supplied and not self.supplied[split] and split not in self.fixed

    def given_sets(self) -> dict[str, Mapping[str, Rows]]:
        """Returns the supplied sets and the fixed ones, by split and then by name."""
        sets = dict(self.supplied)
        for split, rows in self.fixed.items():
            sets[split] = {DRAWN: rows}
        return sets


def has_several_directions(requests: Sequence[PreparationRequest]) -> bool:
    return len(requests) > 1 or requests[0].both_ways
