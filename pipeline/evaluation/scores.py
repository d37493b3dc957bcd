"""sacreBLEU's BLEU and chrF, with the tokenizer that the target language needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from pipeline import languages
from pipeline.errors import UserError


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str
    sentences: int


def bleu_metric(target: str, tokenized: bool = False) -> BLEU:
    if tokenized:
        return BLEU(tokenize="none", force=True)
    if languages.script(target) in ("Hans", "Hant", "Hani"):
        return BLEU(tokenize="zh", force=True)
    return BLEU(tokenize="13a" if languages.uses_spaces(target) else "char", force=True)


def check_aligned(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    """sacreBLEU would score whatever lines up, without a word."""
    if not hypotheses or not references:
        raise UserError("There is nothing to score: the translations or references are empty.")
    for number, reference in enumerate(references, 1):
        if isinstance(reference, str):
            raise UserError("Each reference must be a list of lines, one for each translation.")
        if len(reference) != len(hypotheses):
            raise UserError(
                f"There are {len(hypotheses)} translations, but reference {number} has "
                f"{len(reference)} lines. They must match line for line."
            )


def corpus_bleu(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], target: str
) -> float:
    check_aligned(hypotheses, references)
    return float(bleu_metric(target).corpus_score(hypotheses, references).score)


def length_ratio(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], target: str
) -> float:
    """The translations' length over the references', as BLEU's brevity penalty counts them."""
    return float(bleu_metric(target).corpus_score(hypotheses, references).ratio)


def score(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    target: str,
    tokenized: bool = False,
) -> Scores:
    """`references` holds one whole list of lines for each reference translation."""
    check_aligned(hypotheses, references)
    bleu, chrf = bleu_metric(target, tokenized), CHRF()
    return Scores(
        bleu=round(bleu.corpus_score(hypotheses, references).score, 2),
        chrf=round(chrf.corpus_score(hypotheses, references).score, 2),
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
        sentences=len(hypotheses),
    )
