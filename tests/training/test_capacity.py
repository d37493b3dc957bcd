import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.training.capacity import Capacity
from pipeline.training.loss import FILLER
from pipeline.training.micro_batch import Pairs

LENGTHS = st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=1, max_size=40)


def pairs_of(lengths):
    return Pairs(*((np.full(side.sum(), 7), side) for side in lengths.T))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(LENGTHS, st.integers(40, 300), st.integers(40, 300), st.integers(12, 40))
def test_every_token_is_in_one_sentence_that_flash_attention_accepts(
    lengths, source_tokens, target_tokens, sentences
):
    lengths = np.array(lengths)
    capacity = Capacity((source_tokens, target_tokens), sentences, 0, longest=30)
    runs = capacity.cut(*lengths.T)
    rows = np.arange(len(lengths))
    assert sorted(np.concatenate([rows[run] for run in runs])) == rows.tolist()
    for run in runs:
        batch = capacity.batch(
            capacity.collate(pairs_of(lengths[run]), 1, torch.device("cpu")).deliver()
        )
        found = torch.stack([side.offsets.diff() for side in batch[:2]], 1)
        assert found.shape == (sentences, 2)
        assert (
            tuple(found.sum(0).tolist())
            == capacity.tokens
            == tuple(len(s.tokens) for s in batch[:2])
        )
        assert found[: len(lengths[run])].tolist() == lengths[run].tolist()
        assert found.min() >= 0 and found.max() <= 30
        assert (found[:, 0] == 0).tolist() == (found[:, 1] == 0).tolist()
        assert (batch.labels != FILLER).sum() == lengths[run, 1].sum()


def test_a_sentence_longer_than_the_capacity_is_refused():
    capacity = Capacity((32, 32), 16, 0, longest=50)
    assert capacity.cut(np.array([5, 40]), np.array([5, 5])) is None
