import numpy as np
import pytest
import torch
from torch.nn import functional as F

from pipeline.training import loss
from pipeline.training.candidates import Candidates


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_equals_torchs_label_smoothed_cross_entropy(smoothing, monkeypatch):
    monkeypatch.setattr(loss, "CPU_CHUNK_LOGITS", 50 * 8)  # several chunks, the last one short
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((37, 16), (50, 16), (50,))]
    labels = torch.randint(50, (37,))
    ours = loss.smoothed_cross_entropy(*inputs, labels, smoothing)
    theirs = F.cross_entropy(F.linear(*inputs), labels, label_smoothing=smoothing, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(0.3 * x, inputs) for x in (ours, theirs)))


def test_a_row_that_stands_for_several_equals_those_rows():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((9, 16), (5, 16), (5,))]
    labels, counts = torch.randint(2, (9,)), torch.tensor([1, 1, 3, 1, 7])
    ours = loss.smoothed_cross_entropy(*inputs, labels, 0.1, counts)
    logits = F.linear(*inputs).repeat_interleave(counts, dim=1)
    theirs = F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x, inputs) for x in (ours, theirs)))


def test_candidates_hold_the_labels_and_stand_for_each_piece_once_on_average():
    candidates, random = Candidates(np.arange(200), 40), np.random.default_rng(0)
    stood_for = np.zeros(200)
    for _ in range(4000):
        ids, counts = candidates.draw(np.array([3, 3, 150]), random)
        assert counts[np.isin(ids, [3, 150])].tolist() == [1, 1]
        stood_for[ids] += counts / 4000
    assert len(ids) < 70
    assert stood_for[10:] == pytest.approx(1, abs=0.25)


def test_filler_states_and_filler_candidates_change_nothing():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((12, 16), (8, 16), (8,))]
    labels, counts = torch.randint(5, (9,)), torch.tensor([1] * 5 + [0] * 3)
    ours = loss.smoothed_cross_entropy(*inputs, labels, 0.1, counts)
    logits = F.linear(*inputs)[:9, :5]
    theirs = F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x, inputs) for x in (ours, theirs)))


def test_consistency_has_each_twin_learn_from_the_other(monkeypatch):
    monkeypatch.setattr(loss, "CPU_CHUNK_LOGITS", 20 * 7)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((10, 16), (20, 16), (20,))]
    labels, logits = torch.randint(20, (5,)).repeat_interleave(2), F.linear(*inputs)
    ours = loss.smoothed_cross_entropy(*inputs, labels, 0.1, consistency=2.0)
    twins = logits.detach().softmax(1)[torch.arange(10) ^ 1]
    theirs = F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")
    theirs += 2 * F.cross_entropy(logits, twins, reduction="sum")
    gradients = (torch.autograd.grad(x, inputs) for x in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_long_sum_does_not_overflow_in_fp16():
    states, bias = torch.full((4096, 8), 30.0), torch.zeros(4)
    weight = torch.zeros(4, 8, requires_grad=True)
    with torch.autocast("cpu", torch.float16):
        summed = loss.smoothed_cross_entropy(states, weight, bias, torch.zeros(4096).long(), 0.0)
    (gradient,) = torch.autograd.grad(summed, weight)
    assert gradient[:, 0].tolist() == [-92160, 30720, 30720, 30720]
