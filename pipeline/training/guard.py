"""Choosing the step. The fast one is taken only after it has agreed with the plain one."""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from pipeline.device.graphs import Graphs, Work, graphs_for
from pipeline.device.memory import release_memory, snapshot
from pipeline.model.config import ModelConfig
from pipeline.training.batches import Position, plan_batches
from pipeline.training.capacity import Capacity
from pipeline.training.config import RuntimeConfig, TrainingConfig
from pipeline.training.fast_step import FastStep, why_unavailable
from pipeline.training.gradients import Gradients, Share
from pipeline.training.micro_batch import Pairs, collate
from pipeline.training.optimizer import Optimizer
from pipeline.training.parallel.team import Team
from pipeline.vocabulary.dataset import Ids

log = logging.getLogger(__name__)

SAMPLED_BATCHES = 200
COMPARED_BATCHES = 2  # the second shows that a replay reads its new inputs
# The distance between two gradients, as a share of their length, that rounding accounts for.
TOLERANCES = {"fp32": 0.005, "bf16": 0.15, "fp16": 0.15}
# Where compiling breaks even. A CPU gains on each activation, and a GPU on each launch.
CPU_BREAK_EVEN_ACTIVATIONS = 1e9
GPU_BREAK_EVEN_LAYER_STEPS = 40_000
BREAK_EVEN_MINUTES = 4


def repays_start_up(model: ModelConfig, config: TrainingConfig, device: torch.device) -> bool:
    """By the whole run's plan and never by a clock, so that a resumed run decides alike."""
    if config.max_minutes and config.max_minutes < BREAK_EVEN_MINUTES:
        return False
    layers = (model.encoder_layers + model.decoder_layers) * (2 if config.consistency else 1)
    layer_steps = layers * config.max_steps
    if device.type == "cuda":
        return layer_steps >= GPU_BREAK_EVEN_LAYER_STEPS
    return layer_steps * config.batch_tokens * model.width >= CPU_BREAK_EVEN_ACTIVATIONS


def choose_step(
    gradients: Gradients,
    optimizer: Optimizer,
    config: TrainingConfig,
    runtime: RuntimeConfig,
    team: Team,
) -> None:
    """Gives `gradients` and `optimizer` their fast parts, or says in one line why not."""
    model, started = gradients.backward.model, time.perf_counter()
    level, reason = logging.INFO, None
    if runtime.compile is False:
        reason = "runtime.compile is false"
    elif runtime.compile is None and not repays_start_up(model.config, config, model.device):
        reason = "this run is too short to repay compiling"
    else:
        level = logging.WARNING
        reason = why_unavailable(model.device, runtime.precision)
        reason = reason or _try_fast_step(gradients, optimizer, config, runtime.precision)
    if reason := next(filter(None, team.gather(reason)), None):
        gradients.fast_step = optimizer.replayed_update = None
        release_memory(model.device)
        if team.leads:
            log.log(level, "Taking the plain step: %s.", reason.rstrip("."))
    else:
        seconds = time.perf_counter() - started
        log.info("Taking the fast step: it agrees with the plain one (%.0f s).", seconds)


def _try_fast_step(
    gradients: Gradients, optimizer: Optimizer, config: TrainingConfig, precision: str
) -> str | None:
    log.info("Compiling the fast step.")
    try:
        graphs = graphs_for(gradients.backward.model.device)
        if not _gradients_agree(gradients, config, graphs, TOLERANCES[precision]):
            return "the fast one gave another loss or other gradients"
        if graphs and not _updates_agree(optimizer, graphs, config.learning_rate):
            return "the replayed update gave other weights"
    except Exception as error:  # compilers and drivers fail in ways that share no type
        log.debug("The fast step failed.", exc_info=True)
        first_line = str(error).strip().partition("\n")[0][:200]
        return f"the fast one failed with {type(error).__name__}: {first_line}"
    return None


def _sample_run(gradients: Gradients, config: TrainingConfig) -> tuple[Capacity, list[Pairs]]:
    """From the run's first batches wherever it resumes, so that its shapes never change."""
    dataset, size = gradients.dataset, gradients.exchange.team.size

    def shares(padded: bool) -> Iterator[tuple[Ids, tuple[Ids, Ids] | None]]:
        plans = plan_batches(dataset, config.batch_tokens, config.seed, Position(), padded)
        for number, plan in enumerate(islice(plans, SAMPLED_BATCHES)):
            rank = number % min(size, len(plan.rows))
            yield plan.rows[rank::size], gradients.draw_candidates(plan)

    samples = [Pairs.read(dataset, *share) for share in shares(padded=False)]
    longest = max(dataset.longest.values())
    capacity = Capacity.covering(samples, longest, gradients.micro_batch_tokens)
    # The plain step is compared on batches that it has the memory for.
    fitting = (cut[0] for share in shares(padded=True) if (cut := gradients.cut(capacity, *share)))
    return capacity, list(islice(fitting, COMPARED_BATCHES))


def _gradients_agree(
    gradients: Gradients, config: TrainingConfig, graphs: Graphs | None, tolerance: float
) -> bool:
    backward, (capacity, samples) = gradients.backward, _sample_run(gradients, config)
    model, place = backward.model, (backward.model.config.start_id, backward.model.device)
    backward.weight.fill_(256 / capacity.tokens[1])  # well within fp16's range

    def outcome(share: Share, seed: int) -> tuple[Tensor, list[Tensor]]:
        torch.manual_seed(seed)
        gradients.run_backward(share)
        found = [p.grad for p in model.parameters() if p.grad is not None]
        return snapshot((backward.loss, found))

    # With as many tokens as the fast step, the plain one draws the same dropout masks.
    plain = [Share([collate(pairs, *place, capacity.tokens)]) for pairs in samples]
    expected = [outcome(share, seed) for seed, share in enumerate(plain)]
    parcels = [capacity.collate(pairs, *place) for pairs in samples]
    gradients.fast_step = FastStep(backward, capacity, parcels[0], graphs)
    for seed, (parcel, (loss, wanted)) in enumerate(zip(parcels, expected, strict=True)):
        fast_loss, found = outcome(Share([parcel], fast=True), seed)
        if not (_agree([fast_loss], [loss], tolerance / 10) and _agree(found, wanted, tolerance)):
            return False
    return True


def _updates_agree(optimizer: Optimizer, graphs: Graphs, rate: float) -> bool:
    """Two updates from the gradients at hand, each with other inputs. Puts all state back."""
    tensors = optimizer.tensors()
    before = snapshot(tensors)

    def restore() -> None:
        for tensor, saved in zip(tensors, before, strict=True):
            tensor.copy_(saved)

    def changes(update: Work) -> list[Tensor]:
        restore()
        for number in (1, 2):
            optimizer.rate.fill_(rate / number)
            optimizer.scaled_norm.copy_(optimizer.loss_scale * number)
            update()
        return [tensor.cpu() - saved for tensor, saved in zip(tensors, before, strict=True)]

    try:
        wanted = changes(optimizer.update)
        (optimizer.replayed_update,) = graphs.capture(optimizer.update)
        pairs = zip(changes(optimizer.replayed_update), wanted, strict=True)
        return all(_agree([found], [change], TOLERANCES["bf16"]) for found, change in pairs)
    finally:
        restore()


def _agree(found: Sequence[Tensor], wanted: Sequence[Tensor], tolerance: float) -> bool:
    """Tensor by tensor. One that is far smaller than the others is mostly rounding."""
    lengths = torch.stack([tensor.norm() for tensor in wanted])
    distances = torch.stack([(a - b).norm() for a, b in zip(found, wanted, strict=True)])
    return bool((distances <= tolerance * lengths.clamp_min(lengths.median() / 10)).all())
