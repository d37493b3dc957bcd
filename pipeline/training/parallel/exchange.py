"""Where gradients live, and how a team sums them and shares the updated weights.

Muon needs whole matrices, so each matrix has one owner. The owner alone receives its gradient,
keeps its momentum and updates it. Everything else is summed on every process.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed, nn

from pipeline.model.transformer import Transformer
from pipeline.training.parallel.team import Team

# torch 2.13 prefers new names for these collectives, which 2.11 does not know.
warnings.filterwarnings("ignore", ".*(reduce_scatter|all_gather_into)_tensor", FutureWarning)


def layer_matrices(module: nn.Module) -> list[Tensor]:
    return [part.weight for part in module.modules() if isinstance(part, nn.Linear)]


def deal(tensors: Sequence[Tensor], hands: int) -> list[list[Tensor]]:
    """Largest first, each to the hand that holds least."""
    dealt: list[list[Tensor]] = [[] for _ in range(hands)]
    for tensor in sorted(tensors, key=Tensor.numel, reverse=True):
        min(dealt, key=_elements).append(tensor)
    return dealt


def _elements(tensors: Sequence[Tensor]) -> int:
    return sum(map(Tensor.numel, tensors))


class Bucket:
    """Parameters whose `grad`s are views of one buffer, with a row for each owner."""

    def __init__(self, parameters: list[Tensor], team: Team, sharded: bool) -> None:
        hands = deal(parameters, team.size if sharded else 1)
        self.buffer = parameters[0].new_zeros(len(hands), max(map(_elements, hands)))
        self._parameters, self._views = list[Tensor](), list[Tensor]()
        for row, hand in zip(self.buffer, hands, strict=True):
            parts = row[: _elements(hand)].split([parameter.numel() for parameter in hand])
            for parameter, part in zip(hand, parts, strict=False):
                parameter.grad = part.view_as(parameter)
                self._parameters.append(parameter)
                self._views.append(parameter.grad)
        self.divided = len(hands) > 1
        row = team.rank if self.divided else 0
        self.own_parameters, self.own_gradients = hands[row], self.buffer[row]
        self._alone, self._sending = team.size == 1, list[Any]()
        # The sum arrives apart from the buffer, which a retry may overwrite in the meantime.
        self._parcel = self.own_gradients.clone() if team.size > 1 else self.own_gradients

    def clear(self) -> None:
        for sending in self._sending:
            sending.wait()
        self.buffer.zero_()

    def send(self) -> None:
        """Starts summing over the team, unless this step has done so already."""
        if self._sending or self._alone:
            return
        if self.divided:
            whole = self.buffer.view(-1)
            self._sending = [distributed.reduce_scatter_tensor(self._parcel, whole, async_op=True)]
        else:
            whole = self._parcel.copy_(self.own_gradients)
            self._sending = [distributed.all_reduce(whole, async_op=True)]

    def receive(self) -> None:
        if self._sending:
            self._sending.pop().wait()
            self.own_gradients.copy_(self._parcel)

    @torch.no_grad()
    def share_weights(self) -> None:
        """The gradients are spent by now, so the weights travel in their place."""
        if self.divided:
            torch._foreach_copy_(self._views, self._parameters)
            self._parcel.copy_(self.own_gradients)
            distributed.all_gather_into_tensor(self.buffer.view(-1), self._parcel)
            torch._foreach_copy_(self._parameters, self._views)


class Exchange:
    """Each process sends each bucket once a step, in the same order, whatever it had to redo."""

    def __init__(self, model: Transformer, team: Team, sharded: bool) -> None:
        self.team = team
        halves = [layer_matrices(model.decoder), layer_matrices(model.encoder)]
        matrices = {*halves[0], *halves[1]}
        rest: list[Tensor] = [p for p in model.parameters() if p not in matrices]
        self.buckets = [
            *(Bucket(half, team, sharded) for half in halves),
            Bucket(rest, team, False),
        ]
        self.own_parameters = {p for bucket in self.buckets for p in bucket.own_parameters}
        self.own_gradients = [bucket.own_gradients for bucket in self.buckets]

    def clear(self) -> None:
        for bucket in self.buckets:
            bucket.clear()

    def send_decoder(self) -> None:
        """Its gradients are complete, and can travel during the encoder's backward pass."""
        self.buckets[0].send()

    def finish(self) -> None:
        """Leaves the team's sum in `own_gradients`."""
        for bucket in self.buckets:
            bucket.send()
        for bucket in self.buckets:
            bucket.receive()

    def norm(self) -> Tensor:
        """Of the whole gradient, the same on every process."""
        squares = torch.stack([part.dot(part) for part in self.own_gradients])
        if self.buckets[0].divided:
            distributed.all_reduce(squares[:2])
        return squares.sum().sqrt()

    def share_weights(self) -> None:
        for bucket in self.buckets:
            bucket.share_weights()
