"""The inputs and expected outputs that travel with an export, to check it on another machine."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.storage import read_manifest, write_manifest
from pipeline.translation.text_translation import TextTranslation

EXAMPLES_FILE = "examples.json"
FORMAT_VERSION = 1
EXAMPLES = 10
CANDIDATES = 50
# INT8 rounds differently from one processor to the next, which can tip a close choice of word.
MIN_MATCHING_SHARE = 0.8


class Outcome(NamedTuple):
    source: str
    expected: str
    got: str


def write_examples(
    folder: Path, export: TextTranslation, trained: TextTranslation, sources: Sequence[str]
) -> None:
    """Prefers sentences on which the two models agree: rounding is least likely to change them."""
    longest, encode = export.info.max_source_tokens, export.tokenizer.encode
    fitting = (
        source for source in dict.fromkeys(sources) if 0 < len(encode([source])[0]) < longest
    )
    outcomes: list[Outcome] = []
    for source in islice(fitting, CANDIDATES):
        outcomes.append(Outcome(source, _translate(export, source), _translate(trained, source)))
        if sum(outcome.expected == outcome.got for outcome in outcomes) == EXAMPLES:
            break
    outcomes.sort(key=lambda outcome: outcome.expected != outcome.got)
    examples = [{"source": o.source, "expected": o.expected} for o in outcomes[:EXAMPLES]]
    content = {"min_matching_share": MIN_MATCHING_SHARE, "examples": examples}
    write_manifest(folder / EXAMPLES_FILE, FORMAT_VERSION, content)


def run_examples(folder: Path, model: TextTranslation) -> tuple[list[Outcome], bool]:
    """What became of each example, and whether enough of them match."""
    if not (folder / EXAMPLES_FILE).exists():
        raise UserError(f"{folder} has no {EXAMPLES_FILE}. Name an export: artifacts/export.")
    content = read_manifest(folder / EXAMPLES_FILE, FORMAT_VERSION)
    outcomes = [Outcome(**e, got=_translate(model, e["source"])) for e in content["examples"]]
    matching = sum(outcome.got == outcome.expected for outcome in outcomes)
    return outcomes, matching >= max(1, content["min_matching_share"] * len(outcomes))


def _translate(model: TextTranslation, source: str) -> str:
    """Alone, greedily and with no handling of text, as the export's own verify.py does."""
    (best,) = model.engine.translate(model.tokenizer.encode([source]), beam=1)
    return model.tokenizer.decode(best.ids)
