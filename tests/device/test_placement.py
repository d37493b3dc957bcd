"""On the `meta` device a stray CPU tensor raises, and so does any read of a value by the host."""

import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pipeline.decoding.torch_engine import TorchDecoding
from pipeline.model.packing import Packed
from tests.support.models import first_plan, reversal_dataset, small_model, small_trainer


class OneDevice(TorchDispatchMode):
    """Stricter than the meta kernels, some of which accept an index on the CPU."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if len({tensor.device for tensor in tensors if tensor.ndim}) > 1:
            raise RuntimeError(f"{func} mixes devices")
        return func(*args, **(kwargs or {}))


def training_step(folder):
    trainer, _ = small_trainer(
        folder, small_model(dropout=0.1).to("meta").train(), sampled_pieces=5
    )
    plan = first_plan(reversal_dataset(folder))
    with OneDevice():
        return trainer.step(plan, trainer.gradients.prepare(plan))[0]


def decoding_step(_):
    model = small_model().to("meta")
    with OneDevice():
        decoding = TorchDecoding(model, [[5, 6, 2], [7, 2]], lambda _: [0, 1])
        decoding.log_probabilities(np.array([1, 1]), 0)
        decoding.keep(np.array([1, 1, 1]), np.array([1]))
        return decoding.log_probabilities(np.array([4, 5, 6]), 1)


@pytest.fixture(autouse=True)
def fused_adamw_on_meta(monkeypatch):
    # The kernel exists for meta; only torch's list of devices leaves it out.
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)


@pytest.mark.parametrize("step", [training_step, decoding_step])
def test_every_tensor_is_on_the_models_device(step, tmp_path):
    assert step(tmp_path).is_meta


@pytest.mark.parametrize("step", [training_step, decoding_step])
def test_a_planted_cpu_mask_is_caught(step, tmp_path, monkeypatch):
    def cpu_mask(self):
        return torch.ones(self.mask.shape, dtype=torch.bool)[:, None, None, :]

    monkeypatch.setattr(Packed, "key_mask", cpu_mask)
    with pytest.raises(RuntimeError, match="device"):
        step(tmp_path)
