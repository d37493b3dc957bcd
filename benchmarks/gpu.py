"""`python -m benchmarks.gpu`: training and search, beside the first release and two others.

The others are a plain `nn.Transformer` loop and, if `--sockeye` names its `sockeye-train`, Sockeye.
Needs torch, NumPy and psutil, but no Prefect, DVC, MLflow or pydantic.
"""

import argparse
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.flops import training_flops_per_target_token
from benchmarks.gpu_sockeye import sockeye_rate
from benchmarks.versions import RELEASE, TODAY, released_code, working
from pipeline.device.doctor import matrix_product_gflops
from pipeline.device.memory import release_memory
from pipeline.device.precision import autocast, select_precision
from pipeline.device.selection import device_name, select_device, synchronize
from pipeline.model.config import SHAPES, Shape, Size
from pipeline.model.transformer import sinusoids
from pipeline.training.batches import BatchPlan, Position, plan_batches
from pipeline.vocabulary.dataset import Dataset, write_dataset

VOCABULARY, PAD, START, END = 32000, 0, 1, 2
BATCH_TOKENS: dict[Size, int] = {"small": 4096, "base": 16384, "big": 32768}
FAST, LOOP = "nmtflow", "nn.Transformer"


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


def loop_step(
    shape: Shape, dataset: Dataset, batch_tokens: int, device: torch.device, precision: str
) -> Callable[[], int]:
    """Trains on one batch, and returns its target tokens."""
    plans = plan_batches(dataset, batch_tokens, 1, Position())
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


def loop_rate(step: Callable[[], int], device: torch.device, steps: int) -> float:
    for _ in range(steps // 5):
        step()
    synchronize(device)
    started, tokens = time.perf_counter(), sum(step() for _ in range(steps))
    synchronize(device)
    return tokens / (time.perf_counter() - started)


def measure(
    size: Size, folder: Path, versions: dict[str, Path], options: argparse.Namespace
) -> tuple[dict[str, float], dict[str, float]]:
    """Each trainer's target tokens a second, and each version's sentences a second in search."""
    device, dataset = select_device(options.device), Dataset(folder)
    batch, precision = options.batch_tokens or BATCH_TOKENS[size], select_precision(device)
    train = {"batch_tokens": batch, "sampled_pieces": 0}  # as the others score every piece
    place = {"device": options.device, "threads": None, "precision": precision}
    training, searching = {}, {}
    for name, code in versions.items():
        with working(
            code, {"data": folder, "size": size, "train": train, **place}, name == FAST
        ) as ask:
            ask("train", options.steps // 5)
            tokens, seconds = ask("train", options.steps)
            training[name] = tokens / seconds
            searching[name] = ask("search", options.sentences)
    step = loop_step(SHAPES[size], dataset, batch, device, precision)
    training[LOOP] = loop_rate(step, device, options.steps)
    del step
    release_memory(device)
    if options.sockeye:
        training["Sockeye"] = sockeye_rate(
            options.sockeye, SHAPES[size], dataset, batch, device, folder / size
        )
    return training, searching


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--sizes", nargs="+", choices=BATCH_TOKENS, default=[*BATCH_TOKENS])
    parser.add_argument("--batch-tokens", type=int, help="in place of each size's usual batch")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--sentences", type=int, default=1000, help="to search")
    parser.add_argument("--sockeye", type=Path, default=shutil.which("sockeye-train"))
    options, versions = parser.parse_args(), {FAST: TODAY}
    try:
        versions[RELEASE] = released_code()
    except (OSError, subprocess.CalledProcessError):
        print(f"{RELEASE} is not measured: it is in neither git nor benchmarks/work here.")
    if not options.sockeye:
        print("Sockeye is not measured: sockeye-train is not on the path.")
    device = select_device(options.device)
    gflops = matrix_product_gflops(device, precision := select_precision(device), seconds=2)
    print(f"{device_name(device)}: {gflops:,.0f} GFLOP/s in a {precision} matrix product.\n")
    print("| Size | Trainer | Tokens/s | Share of that rate | Our lead | Search/s | Our lead |")
    print("|---" * 7 + "|")
    with TemporaryDirectory() as folder:
        tokens = news_like_dataset(Path(folder)).tokens
        for size in options.sizes:
            ratio = tokens["source"] / tokens["target"]
            flops = training_flops_per_target_token(SHAPES[size], VOCABULARY, ratio)
            training, searching = measure(size, Path(folder), versions, options)
            for name, rate in training.items():
                searched = searching.get(name)
                search = f"{searched:,.0f} | {searching[FAST] / searched:.1f}" if searched else "|"
                print(
                    f"| {size} | {name} | {rate:,.0f} | {rate * flops / (gflops * 1e9):.0%} "
                    f"| {training[FAST] / rate:.1f} | {search} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
