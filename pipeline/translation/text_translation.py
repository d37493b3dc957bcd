"""From text as people write it to token ids for an engine, and back."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pipeline.decoding.engine import Engine
from pipeline.errors import UserError
from pipeline.model.config import ModelInfo
from pipeline.text import languages
from pipeline.text.lines import flatten
from pipeline.text.placeholders import has_words, same_placeholders, split_placeholders
from pipeline.text.sentences import split_sentences, split_to_fit
from pipeline.vocabulary.tokenizer import Tokenizer

if TYPE_CHECKING:
    from pipeline.annotations.glossary import Glossary

_LAYOUT = re.compile(r"([\n\t])")
# Control characters, and what SentencePiece writes for bytes that make no character.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ufffd\ufffe\uffff]")

_Piece = tuple[str, list[int]]  # text that is short enough for the model, and its ids


class Translation(NamedTuple):
    text: str
    # The model lost a placeholder, so the words around it were translated piece by piece.
    patched: bool


class TextTranslation:
    def __init__(self, engine: Engine, tokenizer: Tokenizer, info: ModelInfo) -> None:
        self.engine, self.tokenizer, self.info = engine, tokenizer, info
        self._joiner = " " if languages.uses_spaces(info.target) else ""
        self.glossary: Glossary | None = None

    def follow(self, glossary: "Glossary") -> None:
        if not self.info.settings.get("glossary.hints"):
            raise UserError(
                "This model has not learnt to follow a glossary. "
                "Train it with `nmtflow run --set glossary.hints=true`."
            )
        self.glossary = glossary

    def texts(self, texts: Sequence[str], beam: int) -> list[str]:
        return [translation.text for translation in self.translate(texts, beam)]

    def translate(self, texts: Sequence[str], beam: int) -> list[Translation]:
        """Newlines and tabs stay where they are; what lies between them is translated."""
        layouts = [_LAYOUT.split(text) for text in texts]
        cells = iter(self._cells([flatten(cell) for cells in layouts for cell in cells[::2]], beam))
        translations = []
        for layout in layouts:
            translated = list(islice(cells, len(layout[::2])))
            layout[::2] = [cell.text for cell in translated]
            translations.append(Translation("".join(layout), any(c.patched for c in translated)))
        return translations

    def _cells(self, cells: list[str], beam: int) -> list[Translation]:
        groups = [list(split_sentences(cell)) for cell in cells]
        sentences = iter(self._sentences([s for group in groups for s in group], beam))
        translated = ([next(sentences) for _ in group] for group in groups)
        return [
            Translation(self._joiner.join(s.text for s in group), any(s.patched for s in group))
            for group in translated
        ]

    def _sentences(self, sentences: list[str], beam: int) -> list[Translation]:
        results = [Translation(text, False) for text in self._plain(sentences, beam)]
        broken = {
            index: split_placeholders(sentence)
            for index, sentence in enumerate(sentences)
            if not same_placeholders(sentence, results[index].text)
        }
        fragments = [fragment for parts in broken.values() for fragment in parts[::2]]
        translated = iter(self._plain([fragment.strip() for fragment in fragments], beam))
        for index, parts in broken.items():
            parts[::2] = [_fit_fragment(fragment, next(translated)) for fragment in parts[::2]]
            results[index] = Translation("".join(parts), True)
        return results

    def _plain(self, texts: list[str], beam: int) -> list[str]:
        """Each text through the model, in several pieces if it is too long."""
        groups = [self._pieces(*pair) for pair in zip(texts, self._encode(texts), strict=True)]
        outputs = iter(self._run([piece for group in groups for piece in group], beam))
        joined = (self._joiner.join(next(outputs) for _ in group) for group in groups)
        return [output.strip() or text for output, text in zip(joined, texts, strict=True)]

    def _pieces(self, text: str, ids: list[int]) -> list[_Piece]:
        limit = self.info.max_source_tokens
        if not has_words(text):
            return []
        if len(ids) < limit:
            return [(text, ids)]
        parts = list(split_to_fit(text, lambda part: len(self._encode([part])[0]) < limit))
        return list(zip(parts, self._encode(parts), strict=True))

    def _run(self, pieces: list[_Piece], beam: int) -> list[str]:
        glossary, tokenizer, room = self.glossary, self.tokenizer, self.info.config.max_positions
        if glossary is None:
            outputs = self.engine.translate([ids for _, ids in pieces], beam)
            return [_printable(tokenizer.decode(best.ids)) for best in outputs]
        hinted = [glossary.hint(_whole_characters(t), ids, tokenizer, room) for t, ids in pieces]
        outputs = self.engine.translate([source.ids for source in hinted], beam)
        return [
            _printable(glossary.fill_in(best.ids, source.terms, tokenizer, text))
            for best, source, (text, _) in zip(outputs, hinted, pieces, strict=True)
        ]

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer.encode(list(map(_whole_characters, texts)))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("", flatten(text))


def _whole_characters(text: str) -> str:
    # A lone surrogate, which JSON can carry, is not text that SentencePiece accepts.
    return text.encode(errors="replace").decode()


def _fit_fragment(source: str, translation: str) -> str:
    """Keep the source's spacing, and drop what a model adds to make a sentence of a fragment."""
    words = source.strip()
    translation = "".join(split_placeholders(translation)[::2]).strip() or words
    if words[-1:].isalnum():
        translation = translation.rstrip(".。") or words
    return source.replace(words, translation, 1)
