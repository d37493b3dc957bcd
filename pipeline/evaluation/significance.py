"""Whether two systems really differ: sacreBLEU's paired bootstrap (Koehn, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest

from pipeline.evaluation.scores import Lines, bleu_metric, check_aligned

SIGNIFICANCE_LEVEL = 0.05
# With fewer sentences the bootstrap is sure of itself without reason.
MIN_SENTENCES = 30


@dataclass(frozen=True)
class Difference:
    metric: str
    scores: tuple[float, float]
    margins: tuple[float, float]  # half of each 95% confidence interval
    p_value: float
    signature: str


def paired_bootstrap(
    first: Lines, second: Lines, references: Sequence[Lines], target: str, tokenized: bool = False
) -> list[Difference]:
    for system in (first, second):
        check_aligned(system, references)
    metrics = {"BLEU": bleu_metric(target, tokenized), "chrF": CHRF()}
    test = PairedTest([("A", first), ("B", second)], metrics, references, test_type="bs")
    signatures, results = test()
    differences = []
    for metric, (name, signature) in zip(metrics, signatures.items(), strict=True):
        a, b = cast(list[Any], results[name])
        # sacreBLEU gives its smallest p-value to systems that do not differ at all.
        p_value = 1.0 if a.score == b.score else float(b.p_value)
        scores, margins = (round(a.score, 2), round(b.score, 2)), (float(a.ci), float(b.ci))
        differences.append(Difference(metric, scores, margins, p_value, str(signature)))
    return differences


def is_real_bleu_gain(
    first: Lines, second: Lines, references: Sequence[Lines], target: str
) -> bool:
    if len(first) < MIN_SENTENCES:
        return False
    systems, metrics = [("A", first), ("B", second)], {"BLEU": bleu_metric(target)}
    _, results = PairedTest(systems, metrics, references, test_type="bs")()
    before, after = cast(list[Any], results["BLEU"])
    return bool(after.score > before.score and after.p_value < SIGNIFICANCE_LEVEL)


def verdict(differences: Sequence[Difference], names: Sequence[str], sentences: int) -> str:
    if sentences < MIN_SENTENCES:
        return f"{sentences} sentences are too few to tell whether a difference is real."
    winners = {
        d.metric: names[d.scores[1] > d.scores[0]]
        for d in differences
        if d.p_value < SIGNIFICANCE_LEVEL
    }
    if not winners:
        return "No real difference is shown: one this small could be chance."
    if len(set(winners.values())) > 1:
        return f"The metrics disagree: {winners['BLEU']} wins on BLEU, {winners['chrF']} on chrF."
    (metric, winner), *both = winners.items()
    if both:
        return f"The difference is real: {winner} is better on both BLEU and chrF."
    return f"The difference is real on {metric} only, where {winner} is better."
