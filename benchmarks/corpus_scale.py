"""`python -m benchmarks.corpus_scale`: time and memory of the data stages as a corpus grows."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipeline.storage import read_json

WORDS = 200_000
CHUNK_PAIRS = 50_000


def write_corpus(path: Path, pairs: int) -> None:
    """Sentences of 4 to 30 made-up words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(0)
    lengths = random.integers(2, 10, WORDS)
    lexicons = [
        np.array(
            [
                "".join(row[:n])
                for row, n in zip(
                    random.choice(list(letters), (WORDS, 9)).tolist(), lengths, strict=True
                )
            ],
            object,
        )
        for letters in ("eeettaaooiinnsshrdlcumwfgypb", "eeennniisrratdhulcgmobwkzäöü")
    ]
    with path.open("w", encoding="utf-8") as file:
        for done in range(0, pairs, CHUNK_PAIRS):
            ends = random.integers(4, 31, min(CHUNK_PAIRS, pairs - done)).cumsum().tolist()
            ranks = (WORDS ** random.random(ends[-1])).astype(int) - 1
            source, target = (lexicon[ranks].tolist() for lexicon in lexicons)
            for start, end in zip([0, *ends], ends, strict=False):
                file.write(f"{' '.join(source[start:end])}.\t{' '.join(target[start:end])}.\n")


def run_stage(project: Path, stage: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-P", "-m", "pipeline.stages", stage], cwd=project)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{stage} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def measure(pairs: int, folder: Path) -> str:
    settings = ["data.sample_pairs=0", "data.train=data/made-up.tsv", "tokenizer.vocab_size=auto"]
    settings += ["train.max_steps=20", "data.valid_pairs=20"]
    command = [sys.executable, "-m", "pipeline.cli", "init", str(folder)]
    subprocess.run(command + [f"--set={setting}" for setting in settings], check=True)
    write_corpus(folder / "data/made-up.tsv", pairs)
    figures = [run_stage(folder, stage) for stage in ("prepare", "tokenize")]
    run_stage(folder, "train")
    cells = [f"{read_json(folder / 'metrics/prepare.json')['kept']:,}"]
    cells += [f"{seconds:.0f} s, {megabytes:,.0f} MB" for seconds, megabytes in figures]
    cells += [f"{read_json(folder / 'metrics/train.json')['peak_memory_mb']:,} MB"]
    return f"| {pairs:,} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="*", default=[500_000, 5_000_000])
    rows = []
    for size in parser.parse_args().pairs:
        with TemporaryDirectory() as scratch:
            rows.append(measure(size, Path(scratch)))
    print(
        "| Pairs | Kept | prepare | tokenize | train, 20 steps |", "|---" * 5 + "|", *rows, sep="\n"
    )
