"""The processes that train together. One process alone is a team too."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")

# The longest that a process waits for one that has hung. A dead one is noticed at once.
PATIENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    # Decisions travel over gloo even when gradients use NCCL, so they never wait for a GPU.
    host_group: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def largest(self, values: Sequence[float]) -> list[float]:
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX, self.host_group)
        return tensor.tolist()

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, self.host_group)
        return values

    def to_leader(self, value: Value) -> list[Value]:
        """Everyone's value for the leader, and an empty list for the others."""
        values = [value] * self.size if self.leads else []
        if self.size > 1:
            distributed.gather_object(value, values or None, 0, self.host_group)
        return values

    def from_leader(self, value: Value) -> Value:
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0, self.host_group)
        return values[0]


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    """The team that torchrun started this process in."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield Team()
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    host_group = distributed.new_group(backend="gloo", timeout=PATIENCE)
    yield Team(distributed.get_rank(), distributed.get_world_size(), host_group)
    # Not after an error: this would wait for the others, who are waiting for us.
    distributed.destroy_process_group()
