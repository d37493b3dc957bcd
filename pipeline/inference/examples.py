"""The inputs and expected outputs that travel with an export, to check it on another machine."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.inference.loading import Model
from pipeline.storage import read_manifest, write_manifest
from pipeline.text.tokenizers.tokenizer import SPACE_MARK, Tokenizer

EXAMPLES_FILE = "examples.json"
FORMAT_VERSION = 3  # earlier ones quote the validation set
EXAMPLES = 10  # in each direction
CANDIDATES = 200
PIECES_PER_EXAMPLE = 4
COMMON_PIECES = 300
# A script without spaces has fewer pieces that start a word, and then uses the others too.
MIN_WORD_PIECES = 30
# INT8 rounds differently from one processor to the next, which can tip a close choice of word.
MIN_MATCHING_SHARE = 0.8


class Outcome(NamedTuple):
    source: str
    expected: str
    got: str


def write_examples(folder: Path, directions: Iterable[tuple[Model, Model, Sequence[str]]]) -> None:
    """Each of the `directions` comes as its export, its trained model and some real sources."""
    examples = []
    for export, trained, sources in directions:
        for outcome in _choose_examples(export, trained, sources):
            examples.append(
                {
                    "source": outcome.source,
                    "expected": outcome.expected,
                    "direction": export.info.direction,
                    "source_prefix": export.info.source_prefix,
                    "target_prefix": export.info.target_prefix,
                }
            )
    content = {"min_matching_share": MIN_MATCHING_SHARE, "examples": examples}
    write_manifest(folder / EXAMPLES_FILE, FORMAT_VERSION, content)


def _choose_examples(export: Model, trained: Model, sources: Sequence[str]) -> list[Outcome]:
    """Prefers those that the models agree on and are surest of, which rounding seldom changes."""
    candidates = make_up_texts(export.tokenizer, sources)
    answers = trained.engine.translate(export.tokenizer.encode(candidates), beam=1)
    answer_to = dict(zip(candidates, answers, strict=True))
    agreeing = []
    differing = []
    for source in sorted(candidates, key=lambda source: -answer_to[source].score):
        expected = _translate(export, source)
        outcome = Outcome(source, expected, trained.tokenizer.decode(answer_to[source].ids))
        if outcome.got == outcome.expected:
            agreeing.append(outcome)
        else:
            differing.append(outcome)
        if len(agreeing) == EXAMPLES:
            break
    return (agreeing + differing)[:EXAMPLES]


def make_up_texts(tokenizer: Tokenizer, sources: Sequence[str]) -> list[str]:
    """Joins common pieces at random. That reveals only the vocabulary, which an export holds."""
    pieces = _common_pieces(tokenizer, sources)
    generator = random.Random(0)
    texts = []
    for _ in range(CANDIDATES):
        text = "".join(generator.choices(pieces, k=PIECES_PER_EXAMPLE))
        texts.append(tokenizer.readable(text.replace(SPACE_MARK, " ").strip()))
    real_text = "\n".join(sources)
    return [text for text in dict.fromkeys(texts) if text not in real_text]


def _common_pieces(tokenizer: Tokenizer, sources: Sequence[str]) -> list[str]:
    counts = Counter(tokenizer.pieces[token] for ids in tokenizer.encode(sources) for token in ids)
    pieces = [piece for piece, _ in counts.most_common() if piece.lstrip(SPACE_MARK).isalpha()]
    word_pieces = [piece for piece in pieces if piece.startswith(SPACE_MARK)]
    if len(word_pieces) >= MIN_WORD_PIECES:
        pieces = word_pieces
    return pieces[:COMMON_PIECES] or ["a"]


def run_examples(folder: Path, model: Model) -> tuple[list[Outcome], bool]:
    """Returns what became of each example, and whether enough of them match in every direction."""
    if not (folder / EXAMPLES_FILE).exists():
        raise UserError(f"{folder} has no {EXAMPLES_FILE}. Name an export: artifacts/export.")
    content = read_manifest(folder / EXAMPLES_FILE, FORMAT_VERSION)
    all_outcomes = []
    passed = True
    for one_way_model in model.each_direction():
        outcomes = _run_one_direction(one_way_model, content["examples"])
        matching = sum(outcome.got == outcome.expected for outcome in outcomes)
        if matching < max(1, content["min_matching_share"] * len(outcomes)):
            passed = False
        all_outcomes += outcomes
    return all_outcomes, passed


def _run_one_direction(model: Model, examples: list[dict[str, Any]]) -> list[Outcome]:
    direction = list(model.info.direction)
    return [
        Outcome(example["source"], example["expected"], _translate(model, example["source"]))
        for example in examples
        if example.get("direction", direction) == direction  # version 1 names none
    ]


def _translate(model: Model, source: str) -> str:
    """Translates alone, greedily and with no handling of text, as the export's verify.py does."""
    (best,) = model.engine.translate(model.tokenizer.encode([source]), beam=1)
    return model.tokenizer.decode(best.ids)
