"""`python -m benchmarks.step --data-dir DIR`: the fast step on a CPU, beside the first release."""

import argparse
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.multi30k import Multi30k
from benchmarks.versions import RELEASE, TODAY, released_code, working
from pipeline.device.precision import select_precision
from pipeline.device.selection import device_name

# The batch, and the steps in one turn.
SIZES = {"tiny": (1024, 4), "small": (4096, 1)}
TURNS = 10
STEADY_STEPS = 200
COUNTED_BATCH = 512

Task = Mapping[str, object]


def throughput(task: Task, steps: int) -> None:
    """They take short turns, so a machine's drift slows all alike."""
    ways = {RELEASE: (released_code(), False), "plain": (TODAY, False), "fast": (TODAY, True)}
    with ExitStack() as stack:
        workers = {}
        for name, (code, fast) in ways.items():
            workers[name] = stack.enter_context(working(code, task, fast))
            workers[name]("train", 2)
        turns = [{name: ask("train", steps) for name, ask in workers.items()} for _ in range(TURNS)]
        figures = {name: ask("figures") for name, ask in workers.items()}
    rates = {n: sum(t[n][0] for t in turns) / sum(t[n][1] for t in turns) for n in workers}
    for name, rate in rates.items():
        print(
            f"| {task['size']}, {task['precision']} | {name} | {rate:,.0f} "
            f"| {rate / rates[RELEASE]:.2f} | {figures[name]['start_up']:.0f} "
            f"| {figures[name]['peak_mb']:,.0f} |",
            flush=True,
        )


def count_operators(task: Task) -> None:
    counts = []
    for code, fast in ((released_code(), False), (TODAY, True)):
        with working(code, task, fast, counting=True) as ask:
            ask("train", 1)
            counts.append(len(ask("operators")))
    print(f"Operators in a step of {task['size']}: {counts[1]}, and {counts[0]} in {RELEASE}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds Multi30k's files")
    parser.add_argument("--only", choices=[*SIZES, "operators", "steadiness"], nargs="+")
    options, cpu = parser.parse_args(), torch.device("cpu")
    wanted = options.only or [*SIZES, "operators", "steadiness"]
    corpus = Multi30k(options.data_dir, TODAY / "benchmarks/work/data")

    def task(size: str, batch_tokens: int, precision: str = "fp32") -> Task:
        # Given, because what `auto` comes to may differ between the versions.
        sampled = corpus.tokenizer.size // 8 if size in SIZES else 0
        train = {"batch_tokens": batch_tokens, "sampled_pieces": sampled, "dropout": 0.1}
        place = {"device": "cpu", "threads": 1, "precision": precision}
        return {"data": corpus.folder, "size": size, "train": train, **place}

    print(f"{device_name(cpu)}, one thread, torch {torch.__version__}\n")
    print("| Size | Step | Tokens/s | Times | Start-up, s | Peak MB |\n" + "|---" * 6 + "|")
    with TemporaryDirectory() as empty:
        os.environ["TMPDIR"] = empty  # torch's cache, so that start-up includes compiling
        for size in (size for size in SIZES if size in wanted):
            for precision in dict.fromkeys(("fp32", select_precision(cpu))):
                throughput(task(size, SIZES[size][0], precision), SIZES[size][1])
        if "steadiness" in wanted:
            with working(TODAY, task("tiny", SIZES["tiny"][0]), fast=True) as ask:
                found = ask("steadiness", STEADY_STEPS)
            print(f"\n{STEADY_STEPS} batches, with no recompilation: {found}")
        if "operators" in wanted:
            count_operators(task("base", COUNTED_BATCH))


if __name__ == "__main__":
    main()
