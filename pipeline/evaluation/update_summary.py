"""Whether an update made the model better."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.evaluation.held_out import TITLES, read_details
from pipeline.evaluation.significance import MIN_SENTENCES, SIGNIFICANCE_LEVEL


def summarize_update(evaluation: Path) -> tuple[list[tuple[str, ...]], str]:
    """A table, and a sentence."""
    details = read_details(evaluation)
    rows: list[tuple[str, ...]] = [("BLEU on", "Sentences", "Old model", "New model", "Gain", "p")]
    for split in filter(details.__contains__, TITLES):
        bleu = details[split]["parent"]["differences"][0]
        old, new = bleu["scores"]
        figures = f"{old:.2f}", f"{new:.2f}", f"{new - old:+.2f}", f"{bleu['p_value']:.3f}"
        rows.append((TITLES[split], f"{details[split]['sentences']:,}", *figures))
    return rows, conclude(details)


def conclude(details: Mapping[str, Any]) -> str:
    better, worse = list[str](), list[str]()
    for split in filter(details.__contains__, TITLES):
        bleu = details[split]["parent"]["differences"][0]
        if details[split]["sentences"] >= MIN_SENTENCES and bleu["p_value"] < SIGNIFICANCE_LEVEL:
            (better if bleu["scores"][1] > bleu["scores"][0] else worse).append(TITLES[split])
    gains, losses = " and ".join(better), " and ".join(worse)
    if better and worse:
        verdict = f"The new model is better on {gains}, and the old one on {losses}."
    elif better or worse:
        verdict = f"The {'new' if better else 'old'} model is better, on {gains or losses}."
    else:
        verdict = "Neither model is shown to be better."
    return verdict + " The update was too small to hold any of it out." * ("new" not in details)
