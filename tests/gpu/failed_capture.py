"""Run by test_cuda.py as a process of its own: a failed capture may spoil torch's allocator."""

import logging
import sys
from pathlib import Path

import torch

from pipeline.training.capacity import Capacity
from pipeline.training.config import RuntimeConfig
from tests.support.models import first_plan, reversal_dataset, small_model, small_trainer

logging.basicConfig(stream=sys.stdout)
folder, make_batch = Path(sys.argv[1]), Capacity.batch


def read_on_the_host(self, tensors):
    tensors[0].sum().item()
    return make_batch(self, tensors)


Capacity.batch = read_on_the_host
dataset = reversal_dataset(folder, [(2000, 1)], 60)
model = small_model(0.1, feed_forward=8192).cuda()
settings = {"batch_tokens": 30_000, "max_steps": 10_000}
trainer, _ = small_trainer(folder, model, RuntimeConfig("bf16"), dataset=dataset, **settings)
trainer.start()
plan = first_plan(dataset, 30_000)
assert trainer.step(plan, trainer.gradients.prepare(plan))[0].isfinite()

# Less than that step took, so the next one runs out unless it is cut into smaller pieces.
torch.cuda.empty_cache()
allowed = torch.cuda.memory_allocated() + 500 * 2**20
torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
larger = first_plan(dataset, 60_000)
assert trainer.step(larger, trainer.gradients.prepare(larger))[0].isfinite()
