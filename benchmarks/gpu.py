"""`python -m benchmarks.gpu`: training speed beside Sockeye and a plain `nn.Transformer` loop.

Needs torch, NumPy and psutil, but no Prefect, DVC, MLflow or pydantic. Sockeye is measured if
`--sockeye` names its `sockeye-train`.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.flops import training_flops_per_target_token
from benchmarks.gpu_sockeye import sockeye_rate
from pipeline.dataset import Dataset, write_dataset
from pipeline.device.doctor import matrix_product_gflops
from pipeline.device.memory import peak_memory_mb, release_memory
from pipeline.device.monitor import Monitor
from pipeline.device.precision import autocast, select_precision
from pipeline.device.selection import device_name, select_device, synchronize
from pipeline.model.config import SHAPES, ModelConfig, Shape
from pipeline.model.transformer import Transformer, sinusoids
from pipeline.training.batches import BatchPlan, Position, plan_batches
from pipeline.training.checkpoints import Checkpoints
from pipeline.training.config import RuntimeConfig, TrainingConfig
from pipeline.training.loader import Loader
from pipeline.training.loop import Trainer

VOCABULARY, PAD, START, END = 32000, 0, 1, 2
WARMUP_STEPS = 10

Step = Callable[[], int]  # trains on one batch, and returns its target tokens


class Task(NamedTuple):
    shape: Shape
    dataset: Dataset
    plans: Iterator[BatchPlan]
    config: TrainingConfig
    device: torch.device
    precision: str


def news_like_dataset(folder: Path, pairs: int = 100_000) -> Dataset:
    """Random ids in sentences of about 28 tokens, with the long tail that news text has."""
    random = np.random.default_rng(0)
    source = random.lognormal(3.2, 0.5, pairs).clip(2, 200)
    lengths = (
        np.stack([source, source * random.normal(1.05, 0.12, pairs)], 1).clip(1, 250).astype(int)
    )
    chunk = [
        (random.integers(3, VOCABULARY, s).tolist(), random.integers(3, VOCABULARY, t).tolist())
        for s, t in lengths
    ]
    return write_dataset(folder, [([chunk], 1.0)], VOCABULARY, END)


def nmtflow_step(task: Task, compiled: bool = False) -> Step:
    shape, dataset, plans, config, device, precision = task
    model = Transformer(ModelConfig(*shape, VOCABULARY), config.dropout).to(device)
    unused = Checkpoints(Path("unused"))
    trainer = Trainer(
        model, dataset, config, RuntimeConfig(precision, compile=compiled), lambda _: (0, 0), unused
    )
    trainer.gradients.fit_micro_batch()
    loader = Loader(plans, trainer.gradients.prepare)

    def step() -> int:
        plan, parcels, _ = loader.next()
        trainer.step(plan, parcels)
        return plan.target_tokens

    return step


def plain_step(task: Task) -> Step:
    shape, dataset, plans, _, device, precision = task
    embedding = nn.Embedding(VOCABULARY, shape.width).to(device)
    model = nn.Transformer(
        shape.width, shape.heads, shape.encoder_layers, shape.decoder_layers, shape.feed_forward,
        batch_first=True, norm_first=True,
    ).to(device)  # fmt: skip
    positions = sinusoids(256, shape.width).to(device)
    optimizer = torch.optim.AdamW([*embedding.parameters(), *model.parameters()], 1e-4, fused=True)

    def padded(side: str, plan: BatchPlan) -> Tensor:
        tokens, lengths = dataset.read(side, plan.rows)
        grid = np.full((len(lengths), lengths.max()), PAD)
        grid[np.arange(lengths.max()) < lengths[:, None]] = tokens
        return torch.from_numpy(grid).to(device)

    def step() -> int:
        source, labels = padded("source", plan := next(plans)), padded("target", plan)
        target = F.pad(labels[:, :-1], (1, 0), value=START)
        causal = model.generate_square_subsequent_mask(target.shape[1], device)
        with autocast(device, precision):
            states = model(
                *(embedding(ids) + positions[: ids.shape[1]] for ids in (source, target)),
                tgt_mask=causal, tgt_is_causal=True,
                src_key_padding_mask=source == PAD, memory_key_padding_mask=source == PAD,
            )  # fmt: skip
            logits = F.linear(states, embedding.weight).flatten(0, 1)
            loss = F.cross_entropy(logits, labels.flatten(), ignore_index=PAD, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return plan.target_tokens

    return step


TRAINERS: dict[str, Callable[[Task], Step]] = {
    "nn.Transformer": plain_step,
    "nmtflow": nmtflow_step,
    "nmtflow, compiled": partial(nmtflow_step, compiled=True),
}


def measure(step: Step, device: torch.device, seconds: float) -> tuple[float, str]:
    """Target tokens a second, and the GPU's utilisation."""
    for _ in range(WARMUP_STEPS):
        step()
    with closing(Monitor(device)) as monitor:
        synchronize(device)
        tokens, started = 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            tokens += step()
        synchronize(device)
        rate = tokens / (time.perf_counter() - started)
        busy = monitor.read(0).get("gpu_utilization_percent")
    return rate, "not measured" if busy is None else f"{busy:.0f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=["base", "big"])
    parser.add_argument("--batch-tokens", type=int, default=16384)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--sockeye", type=Path, metavar="PROGRAM")
    options = parser.parse_args()
    device = select_device(options.device)
    precision, config = select_precision(device), TrainingConfig(10**6, options.batch_tokens)
    gflops = matrix_product_gflops(device, precision, seconds=2)
    print(f"{device_name(device)}: {gflops:,.0f} GFLOP/s in a {precision} matrix product.\n")
    print(
        "| Size | Trainer | Tokens/s | Share of that rate | Utilisation | Peak MB |\n"
        + "|---" * 6
        + "|"
    )
    with TemporaryDirectory() as folder:
        dataset = news_like_dataset(Path(folder))
        ratio = dataset.tokens["source"] / dataset.tokens["target"]
        for size in options.sizes:
            flops = training_flops_per_target_token(SHAPES[size], VOCABULARY, ratio)
            if options.sockeye:
                work = Path(folder, size)
                rate = sockeye_rate(
                    options.sockeye, SHAPES[size], dataset, config.batch_tokens, device, work
                )
                print(
                    f"| {size} | Sockeye | {rate:,.0f} | {rate * flops / (gflops * 1e9):.0%} | | |"
                )
            for name, make in TRAINERS.items():
                release_memory(device)
                if device.type == "cuda":
                    torch.cuda.reset_peak_memory_stats(device)
                plans = plan_batches(dataset, config.batch_tokens, 1, Position())
                rate, busy = measure(
                    make(Task(SHAPES[size], dataset, plans, config, device, precision)),
                    device,
                    options.seconds,
                )
                share, peak = rate * flops / (gflops * 1e9), peak_memory_mb(device)
                print(
                    f"| {size} | {name} | {rate:,.0f} | {share:.0%} | {busy} | {peak:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
