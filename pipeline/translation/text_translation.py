"""Segments in, segments out: each is cut into sentences, translated, and put together again."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipeline.annotations import terms
from pipeline.annotations.glossary import Glossary
from pipeline.decoding.engine import Engine
from pipeline.decoding.search import Hypothesis
from pipeline.errors import UserError
from pipeline.model.config import ModelInfo
from pipeline.text import languages
from pipeline.text.messages import find_choices
from pipeline.text.placeholders import Placeholders, spelled_out
from pipeline.text.segment import ALONES, CODE, Code, Kind, Segment
from pipeline.text.sentences import Cutter, Sentence
from pipeline.translation.sentence_translation import Result, SentenceTranslation
from pipeline.vocabulary.tokenizer import Tokenizer

# A lone surrogate, which JSON can carry, is not text that SentencePiece accepts.
_SURROGATES = re.compile("[\ud800-\udfff]")
# In an ICU message, an apostrophe before an argument would quote it.
_QUOTING = re.compile(f"'(?=[{ALONES}]|$)")

Run = Callable[[Sequence[Sequence[int]], int, int], list[Hypothesis]]


class Translation(NamedTuple):
    segment: Segment
    # What the model did not place by itself, and so wants a look: tag, placeholder, number, term.
    flags: list[str]
    alternatives: list[Segment]


class TextTranslation:
    def __init__(self, engine: Engine, tokenizer: Tokenizer, info: ModelInfo) -> None:
        self.engine, self.tokenizer, self.info = engine, tokenizer, info
        self._sentences = SentenceTranslation(tokenizer, info)
        self._cutter = Cutter(self._fits, languages.uses_spaces(info.target))
        self.protect([])

    def protect(self, patterns: Iterable[str]) -> None:
        """More placeholders, besides the usual ones and the model's own."""
        self._placeholders = Placeholders([*patterns, *self.info.placeholders])

    def follow(self, glossary: Glossary) -> None:
        if terms.NAME not in self.info.annotations:
            raise UserError(
                "This model has not learnt to follow a glossary. "
                "Train it with `nmtflow run --set glossary.hints=true`."
            )
        self._sentences.glossary = glossary

    def texts(self, texts: Sequence[str], beam: int) -> list[str]:
        translations = self.translate([*map(Segment.plain, texts)], beam)
        return [translation.segment.write() for translation in translations]

    def translate(
        self, segments: Sequence[Segment], beam: int, alternatives: int = 0, run: Run | None = None
    ) -> list[Translation]:
        """`run` stands in for the engine, in a server that batches several requests."""

        def search(sources: Sequence[Sequence[int]], count: int) -> list[Hypothesis]:
            width = max(beam, alternatives + 1)
            return (
                (run or self.engine.translate)(sources, width, min(count, width)) if sources else []
            )

        copies = [replace(s, text=_SURROGATES.sub("?", s.text), codes=[*s.codes]) for s in segments]
        flags = self._translate_choices(copies, lambda some: self.translate(some, beam, 0, run))
        coded = [self._placeholders.recognise(segment) for segment in copies]
        layouts = [self._cutter.cut(segment) for segment in coded]
        sentences = [part for layout in layouts for part in layout if isinstance(part, Sentence)]
        results = iter(self._sentences.translate(sentences, search, alternatives))
        translations = []
        for segment, own, layout, raised in zip(segments, coded, layouts, flags, strict=True):
            parts = [Result(p, [], []) if isinstance(p, str) else next(results) for p in layout]
            versions = (
                "".join([part.text, *part.alternatives, *[part.text] * n][n] for part in parts)
                for n in range(1 + alternatives)
            )
            if raised is not None:
                versions = (_QUOTING.sub("’", text) for text in versions)
            texts = dict.fromkeys(spelled_out(text, own, len(segment.codes)) for text in versions)
            best, *others = map(segment.with_text, texts)
            found = {*(raised or []), *(flag for part in parts for flag in part.flags)}
            translations.append(Translation(best, sorted(found), others))
        return translations

    def _translate_choices(
        self, segments: list[Segment], translate: Callable[[list[Segment]], list[Translation]]
    ) -> list[list[str] | None]:
        """Makes each ICU choice a placeholder. Returns flags for the segments that have one."""
        choices = [
            (place, choice, choice.segments(segment, self.info.target))
            for place, segment in enumerate(segments)
            for choice in reversed([*find_choices(segment.text)])
        ]
        flags: list[list[str] | None] = [None] * len(segments)
        branches = [branch for _, _, named in choices for branch in named.values()]
        answers, own_codes = (
            iter(translate(branches) if branches else []),
            [len(s.codes) for s in segments],
        )
        for place, choice, named in choices:
            segment, texts = segments[place], {}
            for name, branch in named.items():
                answer = next(answers)
                flags[place] = [*(flags[place] or []), *answer.flags]
                text = _QUOTING.sub("’", answer.segment.text)
                text = text if "{" in branch.text else re.sub("[{}]", "", text)
                texts[name] = spelled_out(text, branch, own_codes[place])
            code = segment.add(Code(Kind.PLACEHOLDER, [choice.write(texts)]))
            text = segment.text[: choice.start] + code + segment.text[choice.end :]
            segments[place] = segment.with_text(text)
        return flags

    def _fits(self, text: str) -> bool:
        # Markers make a sentence longer, so some of the model's positions are kept for them.
        limit = min(self.info.max_source_tokens, self.info.config.max_positions * 3 // 4)
        return (
            len(text.encode()) < limit - 1
            or len(self.tokenizer.encode([CODE.sub("x", text)])[0]) < limit
        )
