"""The results as Markdown tables, and as a plot of BLEU against time."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.peers.measures import TARGET_BLEU

Results = Mapping[str, Any]


def describe(results: Results) -> Iterator[str]:
    """The last toolkit of each table is nmtflow as it runs by default."""
    rates = ", ".join(f"{rate:.0f} in {name}" for name, rate in results["gflops"].items())
    yield f"{results['machine']}, one thread. GFLOP/s in a matrix product: {rates}."
    for size, rows in results.get("throughput", {}).items():
        yield f"\n| Training, {size} | Tokens/s | nmtflow's lead | Share of that rate | Peak MB |"
        yield "|---|---|---|---|---|"
        for name, row in rows.items():
            rate = row["tokens_per_second"]
            lead = [*rows.values()][-1]["tokens_per_second"] / rate
            share, peak = row["share"], row["peak_memory_mb"]
            yield f"| {name} | {rate:,.0f} | {lead:.2f} | {share:.0%} | {peak:,.0f} |"
    if curves := results.get("quality"):
        yield f"\n| Time to BLEU {TARGET_BLEU} | Seconds | nmtflow's lead | Last point |"
        yield "|---|---|---|---|"
        ours = _seconds_to_target([*curves.values()][-1])
        for name, curve in curves.items():
            reached, (last, bleu) = _seconds_to_target(curve), curve[-1]
            seconds, over = reached or last, "" if reached else "over "
            lead = f"{over}{seconds / ours:.1f}" if ours else "none"
            yield f"| {name} | {over}{seconds:,.0f} | {lead} | {bleu:.1f} at {last:,.0f} s |"
        yield f"\nPeak learning rates chosen on validation: {results['rates']}"
    for title, key, column in (
        ("PyTorch beam search", "search", "tokens_per_second"),
        ("Export", "export", "bleu"),
    ):
        if rows := results.get(key):
            yield f"\n| {title} | Sentences/s | {column} |\n|---|---|---|"
            for name, row in rows.items():
                yield f"| {name} | {row['sentences_per_second']:,.0f} | {row[column]:,.2f} |"


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, curve in results["quality"].items():
        axes.plot([s / 60 for s, _ in curve], [bleu for _, bleu in curve], marker=".", label=name)
    axes.axhline(TARGET_BLEU, color="grey", linestyle=":")
    axes.set(xlabel="minutes of training on one thread", ylabel="BLEU on Multi30k test2016")
    axes.set(xlim=(0, None), ylim=(0, 40))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def _seconds_to_target(curve: list[tuple[float, float]]) -> float | None:
    return next((seconds for seconds, bleu in curve if bleu >= TARGET_BLEU), None)
