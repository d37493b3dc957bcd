"""The gradient of one effective batch, in whatever pieces this device can hold."""

import logging
import warnings
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pipeline.dataset import SIDES, Dataset
from pipeline.device.memory import Parcel, is_out_of_memory, release_memory
from pipeline.device.precision import autocast
from pipeline.errors import UserError
from pipeline.model.transformer import Transformer
from pipeline.training.batches import BatchPlan, split_rows
from pipeline.training.candidates import Candidates
from pipeline.training.config import RuntimeConfig, TrainingConfig
from pipeline.training.loader import Batch, collate
from pipeline.training.loss import smoothed_cross_entropy
from pipeline.training.parallel.team import Team

log = logging.getLogger(__name__)

# A CPU gains nothing from more, and the system kills a process instead of refusing it memory.
CPU_MICRO_BATCH_TOKENS = 4096


class Objective(nn.Module):
    def __init__(
        self, model: Transformer, smoothing: float, compiled: bool = False, consistency: float = 0.0
    ) -> None:
        super().__init__()
        self.model, self.smoothing, self.compiled = model, smoothing, compiled
        self.consistency = consistency
        # Layer by layer, so that one compilation serves them all, at every batch shape.
        for layer in (*model.encoder, *model.decoder) if compiled else ():
            layer.compile(dynamic=True)

    def forward(self, batch: Batch | None) -> Tensor:
        """The summed loss. Without a batch, a zero that depends on every parameter."""
        model = self.model
        if batch is None:
            return 0 * torch.stack([p.view(-1)[0] for p in model.parameters()]).sum()
        states, labels = model(batch.source, batch.target), batch.labels
        if self.consistency:  # a second pass, under other dropout masks
            states = torch.stack([states, model(batch.source, batch.target)], 1).flatten(0, 1)
            labels = torch.stack([labels, labels], 1).flatten()
        weight: Tensor = model.embedding.weight
        bias: Tensor = model.output_bias
        if batch.candidates is not None:
            weight, bias = (rows.index_select(0, batch.candidates) for rows in (weight, bias))
        loss = smoothed_cross_entropy(
            states,
            weight,
            bias,
            labels,
            self.smoothing,
            batch.stands_for,
            self.compiled,
            self.consistency,
        )
        return loss / 2 if self.consistency else loss


class Gradients:
    def __init__(
        self,
        model: Transformer,
        dataset: Dataset,
        config: TrainingConfig,
        runtime: RuntimeConfig,
        team: Team,
    ) -> None:
        self._model, self._dataset, self._team = model, dataset, team
        self._precision = runtime.precision
        self._objective = Objective(
            model, config.label_smoothing, runtime.compile, config.consistency
        )
        self._seed, self._candidates = config.seed, None
        if config.sampled_pieces:
            self._candidates = Candidates(dataset.piece_counts, config.sampled_pieces)
        self._shared = None
        if team.size > 1:
            # torch 2.13 prefers a new name for this option, which 2.11 does not know.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self._shared = DistributedDataParallel(self._objective, broadcast_buffers=False)
        # Twice the share, because this counts padding, and the longer side.
        whole_share = 2 * config.batch_tokens // team.size
        on_cpu = model.device.type == "cpu"
        limit = runtime.micro_batch_tokens or (CPU_MICRO_BATCH_TOKENS if on_cpu else whole_share)
        self.micro_batch_tokens = max(1, min(limit, whole_share))

    def prepare(self, plan: BatchPlan) -> list[Parcel]:
        """This process's share of a batch, as micro-batches ready to send."""
        dataset, start_id = self._dataset, self._model.config.start_id
        share = plan.rows[self._team.rank :: self._team.size]
        candidates = None
        if self._candidates:  # drawn for the whole batch, so that how it is split changes nothing
            random = np.random.default_rng([self._seed, *plan.following])
            candidates = self._candidates.draw(dataset.read("target", plan.rows)[0], random)
        return [
            collate(
                dataset.read("source", rows),
                dataset.read("target", rows),
                start_id,
                self._device,
                candidates,
            )
            for rows in split_rows(dataset, share, self.micro_batch_tokens)
        ]

    def fit_micro_batch(self) -> None:
        """Halve the micro-batch until one full of the corpus's longest sentences fits."""
        longest = max(self._dataset.longest.values())
        while True:
            rows = max(1, self.micro_batch_tokens // longest)
            source, target = (
                (np.zeros(rows * length, np.int64), np.full(rows, length))
                for length in map(self._dataset.longest.__getitem__, SIDES)
            )
            if self._try_backward([collate(source, target, 0, self._device)], 1.0) is not None:
                break
            self._halve(single_sentences=rows == 1)
        self._model.zero_grad()

    def accumulate(self, plan: BatchPlan, parcels: list[Parcel], loss_scale: Tensor) -> Tensor:
        """Leave the whole team's gradient on the model. Returns this process's summed loss."""
        # DistributedDataParallel averages over the processes, where we want their sum.
        weight = loss_scale * (self._team.size / plan.target_tokens)
        while (loss := self._try_backward(parcels, weight)) is None:
            parcels = self._split_further(plan, len(parcels))
        if self._shared is not None:
            # Gradients are exchanged in a pass of their own, which cannot run out of memory
            # halfway and leave the other processes waiting.
            self._shared(None).backward()
        return loss

    @property
    def _device(self) -> torch.device:
        return self._model.device

    def _try_backward(self, parcels: list[Parcel], weight: Tensor | float) -> Tensor | None:
        """None when memory ran out. The half-made gradients are then thrown away."""
        try:
            return self._backward(parcels, weight)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        self._model.zero_grad()
        release_memory(self._device)
        return None

    def _backward(self, parcels: list[Parcel], weight: Tensor | float) -> Tensor:
        total = self._model.output_bias.new_zeros(())
        with self._shared.no_sync() if self._shared else nullcontext():
            for parcel in parcels:
                with autocast(self._device, self._precision):
                    loss = self._objective(Batch.receive(parcel))
                (loss * weight).backward()
                total += loss.detach()
        return total

    def _split_further(self, plan: BatchPlan, failed_pieces: int) -> list[Parcel]:
        sentences = len(plan.rows[self._team.rank :: self._team.size])
        while len(parcels := self.prepare(plan)) <= failed_pieces:
            self._halve(single_sentences=failed_pieces >= sentences)
        return parcels

    def _halve(self, single_sentences: bool) -> None:
        if single_sentences:
            raise UserError(
                f"One sentence does not fit in the memory of {self._device}. Lower "
                "tokenizer.max_tokens, model.size or tokenizer.vocab_size."
            )
        self.micro_batch_tokens = max(1, self.micro_batch_tokens // 2)
        log.warning(
            "Out of memory: micro-batches are now %d tokens. The effective batch is unchanged.",
            self.micro_batch_tokens,
        )
