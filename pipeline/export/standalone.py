"""What the exports for other programs share: the model that they start from, and their card.

Those programs give the model plain sentences, with none of the steps of nmtflow's `Translator`.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline import __version__
from pipeline.corpus.prepared import HeldOut, PreparedCorpus
from pipeline.corpus.teaching.summary import TeacherSummary
from pipeline.errors import UserError
from pipeline.evaluation.scores import Scores, score
from pipeline.export.agreement import AGREEMENT_SENTENCES
from pipeline.export.card import render_template
from pipeline.inference.examples import make_up_texts
from pipeline.inference.loading import Model
from pipeline.inference.manifest import ModelInfo
from pipeline.model.files import load_model
from pipeline.model.torch_engine import TorchEngine
from pipeline.model.transformer import Transformer
from pipeline.text.numbers import NUMBER, lost_numbers
from pipeline.text.tokenizers.loading import load_tokenizer
from pipeline.text.tokenizers.tokenizer import SPACE_MARK, Tokenizer

log = logging.getLogger(__name__)

WORDS_FOR_MADE_UP_TEXT = 300


class Numbers(NamedTuple):
    """How many test sentences have numbers, and in how many the translation keeps them all."""

    sentences: int
    kept: int


class Measured(NamedTuple):
    scores: Scores
    numbers: Numbers


@dataclass(frozen=True)
class Original:
    """A trained model that is to be exported in one direction, and the text to check it on."""

    transformer: Transformer
    tokenizer: Tokenizer
    whole_info: ModelInfo  # with every direction
    info: ModelInfo
    corpus: PreparedCorpus | None  # that of the project, if it has the direction
    text: HeldOut  # without a corpus it is made up, and has no references
    teacher: TeacherSummary | None

    @classmethod
    def open(
        cls,
        folder: Path,
        whole_info: ModelInfo,
        info: ModelInfo,
        corpus: PreparedCorpus | None,
        teacher: TeacherSummary | None,
    ) -> "Original":
        if info.engine != "torch":
            raise UserError(
                f"{folder} is an export already. Name the trained model, such as artifacts/model."
            )
        tokenizer = load_tokenizer(folder)
        tokenizer.require_size(info.config.vocab_size, str(folder))
        text = _test_sentences(corpus, tokenizer, info) if corpus else None
        if text is None:
            corpus, text = None, HeldOut(_made_up_sentences(tokenizer), [])
        return cls(load_model(folder), tokenizer, whole_info, info, corpus, text, teacher)

    @property
    def marker_ids(self) -> list[int]:
        """Lists the ids that mean something only to nmtflow, and that the model may still write."""
        markers = self.tokenizer.markers
        if not markers.slots:  # a published vocabulary's markers are left out when it decodes
            return []
        return [markers.back_translated, markers.term_end, *markers.terms, *markers.inline]

    def translate(
        self, sources: Sequence[str], beam: int = 1, length_exponent: float = 1.0
    ) -> list[str]:
        engine = TorchEngine(self.transformer, self.tokenizer.unknown_id)
        model = Model(self.info, self.tokenizer, engine).with_info(self.info)
        model.engine.length_exponent = length_exponent
        markers = set(self.marker_ids)
        return [
            self.tokenizer.decode([token for token in hypothesis.ids if token not in markers])
            for hypothesis in model.engine.translate(self.tokenizer.encode(sources), beam)
        ]

    def measure(self, translations: Sequence[str]) -> Measured | None:
        """Scores translations of `text`, unless that is made up."""
        if not self.corpus:
            return None
        pairs = zip(self.text.sources, translations, strict=True)
        with_numbers = [(source, line) for source, line in pairs if NUMBER.search(source)]
        kept = sum(not lost_numbers(source, line) for source, line in with_numbers)
        scores = score(translations, self.text.references, self.info.target)
        return Measured(scores, Numbers(len(with_numbers), kept))

    def write_card(self, template: str, values: Mapping[str, Any], path: Path) -> None:
        common = {
            "info": self.info,
            "teacher": self.teacher,
            "corpus": self.corpus,
            "version": __version__,
            "needs_plain_quotes": self.tokenizer.readable("“’–”") != "“’–”",
        }
        render_template(template, {**common, **values}, path)


def log_what_is_lost(measured: Measured | None) -> None:
    if measured and measured.numbers.kept < measured.numbers.sentences:
        log.warning(
            "Without nmtflow, %d of %d test sentences with numbers lose or change one.",
            measured.numbers.sentences - measured.numbers.kept,
            measured.numbers.sentences,
        )
    log.info("It has no tags, memory, glossary or review marks. Its card says more.")


def _test_sentences(
    corpus: PreparedCorpus, tokenizer: Tokenizer, info: ModelInfo
) -> HeldOut | None:
    """Leaves out the lines that are too long, since nmtflow would have split them."""
    text = corpus.held_out("test")
    lengths = [len(ids) for ids in tokenizer.encode(text.sources)]
    limit = min(info.max_source_tokens, info.config.max_positions - len(info.source_prefix))
    rows = [row for row, length in enumerate(lengths) if 0 < length < limit]
    if not rows:
        return None
    text = text.only(rows).even_sample(AGREEMENT_SENTENCES)
    return HeldOut([tokenizer.readable(source) for source in text.sources], text.references)


def _made_up_sentences(tokenizer: Tokenizer) -> list[str]:
    words = [piece[1:] for piece in tokenizer.pieces if piece.startswith(SPACE_MARK)]
    return make_up_texts(tokenizer, words[:WORDS_FOR_MADE_UP_TEXT]) or ["a"]
