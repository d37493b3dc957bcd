"""An export is trusted only after it has been reloaded and compared with the trained model."""

import math
from collections.abc import Sequence

from pipeline.errors import UserError

MIN_AGREEMENT = 0.99
# BLEU's noise grows as a test set shrinks below this, and the tolerance grows with it.
FULL_TEST_SET = 1000


def check_agreement(trained: Sequence[str], exported: Sequence[str]) -> float:
    """Takes the greedy float32 translations of each. Returns the share that is identical."""
    differing = [(a, b) for a, b in zip(trained, exported, strict=True) if a != b]
    agreement = 1 - len(differing) / len(trained)
    if agreement < MIN_AGREEMENT:
        raise UserError(
            f"The export is faulty: in float32 it matches the trained model on {agreement:.1%} of "
            f"sentences, under {MIN_AGREEMENT:.0%}. For example, {differing[0][0]!r} became "
            f"{differing[0][1]!r}. The trained model in artifacts/model is not affected."
        )
    return agreement


def check_bleu(trained: float, quantized: float, sentences: int, tolerance: float) -> None:
    allowed = tolerance * math.sqrt(max(1, FULL_TEST_SET / sentences))
    if trained - quantized > allowed:
        raise UserError(
            f"The INT8 export scores {quantized:.2f} BLEU against {trained:.2f}, a loss of more "
            f"than the {allowed:.2f} allowed on {sentences} sentences. Train longer, raise "
            "export.max_bleu_drop, or translate with artifacts/model."
        )
