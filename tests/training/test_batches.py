from itertools import islice, pairwise, takewhile

import numpy as np

from pipeline.training import batches
from pipeline.training.batches import Position, plan_batches, split_rows
from tests.support.models import END, random_sentences, reversal_dataset


def first_epoch(dataset):
    plans = plan_batches(dataset, 200, 1, Position())
    return list(takewhile(lambda plan: plan.following.epoch == 0, plans))


def test_the_dataset_gives_back_its_sentences(tmp_path):
    tokens, lengths = reversal_dataset(tmp_path).read("source", np.array([7, 0, 399]))
    expected = [[*random_sentences(400)[row], END] for row in (7, 0, 399)]
    assert [part.tolist() for part in np.split(tokens, lengths.cumsum()[:-1])] == expected


def test_an_epoch_has_every_pair_once_in_batches_of_the_size_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "WINDOW_PAIRS", 150)
    dataset = reversal_dataset(tmp_path)
    plans = first_epoch(dataset)
    assert sorted(np.concatenate([plan.rows for plan in plans])) == list(range(400))
    for plan in plans:
        assert plan.target_tokens == dataset.lengths("target", plan.rows).sum()
        assert 150 < plan.target_tokens < 250


def test_weights_repeat_and_thin_corpora(tmp_path):
    dataset = reversal_dataset(tmp_path, [(100, 1), (100, 2.5), (100, 0.3)])
    rows = np.concatenate([plan.rows for plan in first_epoch(dataset)])
    assert np.bincount(rows // 100).tolist() == [100, 250, 30]


def test_any_position_continues_the_same_order(tmp_path):
    dataset = reversal_dataset(tmp_path)
    plans = list(islice(plan_batches(dataset, 200, 1, Position()), 30))
    for plan, following in pairwise(plans):
        resumed = next(plan_batches(dataset, 200, 1, plan.following))
        assert resumed.rows.tolist() == following.rows.tolist()


def test_micro_batches_keep_to_their_limit_and_lose_nothing(tmp_path):
    dataset, rows = reversal_dataset(tmp_path), np.arange(100)
    pieces = split_rows(dataset, rows, 50)
    assert np.concatenate(pieces).tolist() == rows.tolist()
    assert all(len(p) * dataset.lengths("source", p).max() <= 50 for p in pieces)
