"""`python -m benchmarks.corpus_scale`: time and memory of the data stages as a corpus grows."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.versions import RELEASE, TODAY, released_code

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


def run_stage(project: Path, stage: str, code: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MB."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-P", "-m", "pipeline.stages", stage]
    process = psutil.Popen(command, cwd=project, env=os.environ | {"PYTHONPATH": str(code)})
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *(member.memory_info().rss for member in family))
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"{stage} failed")
    return time.perf_counter() - started, peak / 2**20


def measure(corpus: Path, pairs: int, code: Path) -> str:
    settings = ["data.sample_pairs=0", "data.train=data/made-up.tsv", "tokenizer.vocab_size=auto"]
    with TemporaryDirectory(dir=corpus.parent) as name:
        folder, command = Path(name), [sys.executable, "-P", "-m", "pipeline.cli", "init", name]
        command += [f"--set={setting}" for setting in settings]
        subprocess.check_call(
            command, stdout=sys.stderr, env=os.environ | {"PYTHONPATH": str(code)}
        )
        os.link(corpus, folder / "data/made-up.tsv")
        figures = [run_stage(folder, stage, code) for stage in ("prepare", "tokenize")]
        cells = [f"{seconds:.0f} s, {megabytes:,.0f} MB" for seconds, megabytes in figures]
        cells.append(f"{sum(seconds for seconds, _ in figures):.0f} s")
    return f"| {pairs:,} | {'today' if code == TODAY else RELEASE} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="*", default=[500_000, 5_000_000])
    sizes, released = parser.parse_args().pairs, released_code()
    print("| Pairs | Code | prepare | tokenize | Both |", "|---" * 5 + "|", sep="\n")
    for size in sizes:
        with TemporaryDirectory() as scratch:
            write_corpus(text := Path(scratch, "made-up.tsv"), size)
            for code in [TODAY] + [released] * (size == max(sizes)):
                print(measure(text, size, code), flush=True)
