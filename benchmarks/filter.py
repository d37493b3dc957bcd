"""`python -m benchmarks.filter WHAT --data DIR`: the learned filter, on real text.

`paracrawl` ranks pairs that people judged, `speed` scores IWSLT's on one core, and `noise` trains
on IWSLT with and without noise, and with and without the filter.
"""

import argparse
import random
import subprocess
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.projects import read_metrics, run_project, write_rows
from pipeline.corpus.filter.classifier import train_classifier
from pipeline.corpus.prepared_rows import read_rows
from pipeline.text.alignment import confident_links
from pipeline.text.lines import read_aligned_lines, read_lines

NOISE_SHARE = 0.4
SETTINGS = [
    "model.size=tiny",
    "tokenizer.vocab_size=8000",
    "train.max_steps=1600",
    "train.dropout=0.03",
    "train.validate_every=1600",
    "evaluate.tokenized=true",
]
RUNS = ("clean", "noisy", "noisy-filtered", "clean-filtered")
# ParaCrawl's judges called a pair valid, a free translation, misaligned, or in the wrong language.
GOOD_LABELS = ("V", "F")
BAD_LABELS = ("A", "L")
STOCK_PHRASES = 30

Pairs = list[tuple[str, str]]


def area_under_curve(good: Sequence[float], bad: Sequence[float]) -> float:
    """Gives the chance that a good pair scores above a bad one. A tie counts half."""
    comparisons = np.sign(np.subtract.outer(good, bad))
    return float((comparisons.mean() + 1) / 2)


def filter_scores(corpus: Path, encoder_flag: str) -> list[float]:
    command = [sys.executable, "-m", "pipeline.cli", "corpus", str(corpus), "--scores"]
    output = subprocess.check_output([*command, encoder_flag, "--source=en", "--target=de"])
    rows = [line.split(b"\t") for line in output.splitlines()]
    return [float(score) for _source, _target, score, *_ in rows]


def rank_paracrawl(data: Path) -> None:
    """The filter gets the text alone, without Bicleaner's scores or the labels."""
    pairs = []
    bicleaner_scores = []
    labels = []
    for line in read_lines(data / "paracrawl/judged.en-de.tsv"):
        source, target, bicleaner_score, label, *_ = line.split("\t")
        pairs.append((source, target))
        bicleaner_scores.append(float(bicleaner_score))
        labels.append(label)
    corpus = write_rows("crawl.tsv", [("en", "de"), *pairs])
    scores_by_method = {"Bicleaner": bicleaner_scores}
    for flag in ("--no-encoder", "--encoder"):
        scores_by_method[flag] = filter_scores(corpus, flag)
    for method, scores in scores_by_method.items():
        labelled = list(zip(scores, labels, strict=True))
        good = [score for score, label in labelled if label in GOOD_LABELS]
        bad = [score for score, label in labelled if label in BAD_LABELS]
        print(f"{method}: AUC {area_under_curve(good, bad):.3f}, {len(good)} against {len(bad)}")


def read_iwslt(data: Path, stem: str) -> Pairs:
    files = [data / f"iwslt15/{stem}.{side}.gz" for side in ("en", "vi")]
    sources, targets = read_aligned_lines(files)
    return list(zip(sources, targets, strict=True))


def measure_speed(data: Path) -> None:
    pairs = read_iwslt(data, "train")
    started = time.process_time()
    classifier = train_classifier(pairs)
    trained = time.process_time()
    classifier.scores(pairs)
    rate = len(pairs) / (time.process_time() - trained)
    print(f"Learning takes {trained - started:.0f} s; then {rate:,.0f} pairs a second.")


def learn_dictionary(pairs: Pairs) -> dict[str, str]:
    """Maps each source word to the target word that it is most often aligned with."""
    sources = [source.split() for source, target in pairs if source and target]
    targets = [target.split() for source, target in pairs if source and target]
    ids: dict[str, int] = {}
    source_ids = [[ids.setdefault(word, len(ids)) for word in words] for words in sources]
    target_ids = [[ids.setdefault(word, len(ids)) for word in words] for words in targets]
    all_links = confident_links(source_ids, target_ids, 0.01)
    counts: Counter[tuple[str, str]] = Counter()
    for source, target, links in zip(sources, targets, all_links, strict=True):
        for source_place, target_place in links:
            counts[source[source_place], target[target_place]] += 1
    dictionary: dict[str, str] = {}
    for (source_word, target_word), _ in counts.most_common():
        dictionary.setdefault(source_word, target_word)
    return dictionary


def make_noise(pairs: Pairs) -> dict[str, Pairs]:
    """Makes bad pairs of five kinds. The filter's own negatives are of none of these kinds."""
    generator = random.Random(0)
    dictionary = learn_dictionary(pairs[::10])
    stock_phrases = [target for _, target in generator.sample(pairs, STOCK_PHRASES)]

    def word_for_word(source: str, target: str) -> str:
        return " ".join(dictionary.get(word, word) for word in source.split())

    def with_more_text(source: str, target: str) -> str:
        _, other_target = generator.choice(pairs)
        return f"{target} {other_target}"

    def stuck_in_a_loop(source: str, target: str) -> str:
        words = target.split()
        start = generator.randint(0, len(words) // 3)
        looping = words[:start] + words[start : start + 3] * len(words)
        return " ".join(looping[: len(words)])

    def without_accents(source: str, target: str) -> str:
        return unicodedata.normalize("NFD", target).encode("ascii", "ignore").decode()

    def stock_phrase(source: str, target: str) -> str:
        candidates = generator.sample(stock_phrases, 5)
        return min(candidates, key=lambda phrase: abs(len(phrase) - len(target)))

    kinds = {
        "word for word": word_for_word,
        "more text glued on": with_more_text,
        "stuck in a loop": stuck_in_a_loop,
        "accents lost": without_accents,
        "stock phrase": stock_phrase,
    }
    pairs_per_kind = round(len(pairs) * NOISE_SHARE / (1 - NOISE_SHARE) / len(kinds))
    noise = {}
    for kind, spoil in kinds.items():
        sample = generator.sample(pairs, pairs_per_kind)
        noise[kind] = [(source, spoil(source, target)) for source, target in sample]
    return noise


def write_splits(run: str, splits: dict[str, Pairs]) -> list[str]:
    """Writes each side to a file, and returns the arguments that give them to `nmtflow init`."""
    arguments = ["--source=en", "--target=vi"]
    for split, pairs in splits.items():
        sources = write_rows(f"{run}-{split}.en", [[source] for source, _ in pairs])
        targets = write_rows(f"{run}-{split}.vi", [[target] for _, target in pairs])
        arguments += [f"--{split}={sources}", f"--{split}={targets}"]
    return arguments


def print_kept_shares(artifacts: Path, pairs_by_kind: dict[str, Pairs]) -> None:
    kept = {(source, target) for source, target, *_ in read_rows(artifacts / "filtered/train.tsv")}
    for kind, pairs in pairs_by_kind.items():
        share = sum(pair in kept for pair in pairs) / len(pairs)
        print(f"  {kind}: {share:.1%} kept")


def train_with_noise(data: Path, runs: Sequence[str]) -> None:
    clean = read_iwslt(data, "train")
    held_out = {"valid": read_iwslt(data, "tst2012"), "test": read_iwslt(data, "tst2013")}
    noise = make_noise(clean)
    noisy = clean + [pair for pairs in noise.values() for pair in pairs]
    random.Random(0).shuffle(noisy)
    for run in runs:
        is_noisy = "noisy" in run
        is_filtered = "filtered" in run
        arguments = write_splits(run, {"train": noisy if is_noisy else clean, **held_out})
        filter_setting = "filter.enabled=true" if is_filtered else "filter.enabled=false"
        artifacts = run_project(run, arguments, *SETTINGS, filter_setting)
        print(run, "BLEU", read_metrics(artifacts, "evaluate")["bleu"])
        if is_filtered:
            pairs_by_kind = {"clean": clean, **noise} if is_noisy else {"clean": clean}
            print_kept_shares(artifacts, pairs_by_kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["paracrawl", "speed", "noise"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work/filter"))
    parser.add_argument("--only", choices=RUNS, nargs="+", default=RUNS)
    options = parser.parse_args()
    data = options.data.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    with chdir(options.work):
        if options.what == "paracrawl":
            rank_paracrawl(data)
        elif options.what == "speed":
            measure_speed(data)
        else:
            train_with_noise(data, options.only)


if __name__ == "__main__":
    main()
