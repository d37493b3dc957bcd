"""The one way to translate, for programs, the command, the server and the scoring of a model."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.inference.addresses import model_folder
from pipeline.inference.choices import translate_choices
from pipeline.inference.context import Context, Search
from pipeline.inference.contrast import Scorer
from pipeline.inference.flag_log import FlagLog
from pipeline.inference.loading import Model, open_model
from pipeline.inference.manifest import Tuning
from pipeline.inference.memory.lookup import MemoryLookup
from pipeline.inference.options import File, HasIndex, check_beam, open_memory
from pipeline.inference.passage import Passage, Translation
from pipeline.inference.source_codes import CodedSource
from pipeline.inference.steps import CHECKS, STEPS
from pipeline.text import languages
from pipeline.text.annotations.capitals import Capitals
from pipeline.text.annotations.glossary import Glossary
from pipeline.text.annotations.inline import InlineMarkup
from pipeline.text.placeholders import Placeholders
from pipeline.text.provenance import combined
from pipeline.text.segment import CODE, Segment
from pipeline.text.sentences import Sentence, SentenceSplitter

# How much text is held, and sorted by length, at a time.
CHUNK_SEGMENTS = 2000
CHUNK_CHARACTERS = 400_000
# A lone surrogate, which JSON can carry, is not text that SentencePiece accepts.
_SURROGATES = re.compile("[\ud800-\udfff]")


class Translator:
    """Translates in one direction, with a trained model, an export, or one such as `@champion`."""

    def __init__(
        self,
        model: File | Model,
        *,
        device: str = "auto",
        beam: int = 5,
        threads: int | None = None,
        glossary: File | Glossary | None = None,
        placeholders: Iterable[str] = (),
        memory: File | Iterable[File] | HasIndex | None = None,
        source: str | None = None,
        target: str | None = None,
        length_exponent: float | None = None,
        repairs_from: float | None = None,
        error_rate: float | None = None,
        log_flags: bool = True,
    ) -> None:
        check_beam(beam)
        if error_rate is not None and not 0 <= error_rate <= 1:
            raise UserError(f"The error rate must be from 0 to 1, such as 0.1, not {error_rate}.")
        folder, name = None, "The model"
        if not isinstance(model, Model):
            folder, name = model_folder(model), os.fspath(model)
            model = open_model(folder, device, threads)
        info = model.info.for_direction(source, target, name)
        self.model = model.with_info(info.tuned(Tuning(length_exponent, repairs_from, error_rate)))
        self.source, self.target = info.direction
        self.beam = beam
        self._flag_log = FlagLog() if log_flags else None

        self._patterns = [placeholders] if isinstance(placeholders, str) else list(placeholders)
        self.placeholders = Placeholders(self._patterns + info.placeholders)
        if isinstance(glossary, str | os.PathLike):
            glossary = Glossary.read(Path(glossary), self.source, self.target)
        self._glossary = glossary
        if not isinstance(memory, HasIndex):
            memory = open_memory(memory, info.direction, export=folder)
        self.memory = memory

        has_spaces = languages.uses_spaces(self.target)
        self._splitter = SentenceSplitter(self._fits_the_model, has_spaces)
        self._inline = InlineMarkup(model.tokenizer, has_spaces)
        self._capitals = Capitals(model.tokenizer, self.source)

    def translate(self, texts: Iterable[str]) -> list[str]:
        """Gives one translation for each text, in order."""
        translations = []
        for segments in _chunks_of_texts(texts):
            results = self.translate_segments(segments, checks=bool(self._flag_log))
            translations += [result.text for result in results]
        return translations

    def stream(self, texts: Iterable[str]) -> Iterator[str]:
        """Does as `translate` does, in bounded memory: `texts` is read a chunk at a time."""
        for segments in _chunks_of_texts(texts):
            results = self.translate_segments(segments, checks=bool(self._flag_log))
            yield from (result.text for result in results)

    def explain(self, texts: Iterable[str]) -> list[dict[str, Any]]:
        """Gives each text's `translation`, `origin`, `match`, `confidence`, `review` and more."""
        return [
            explained(translation.text, [translation.segment])
            for segments in _chunks_of_texts(texts)
            for translation in self.translate_segments(segments)
        ]

    def translate_segments(
        self,
        segments: Sequence[Segment],
        alternatives: int = 0,
        search: Search | None = None,
        checks: bool = True,
    ) -> list[Translation]:
        """A server gives its own `search`, which joins the sentences of several requests.

        Without the `checks` the texts are the same, but their provenance is not to be trusted.
        """
        context = self._make_context(alternatives, search)
        translate_branches = partial(self.translate_segments, search=context.search)
        sources, passages = split_into_passages(
            segments,
            self.target,
            self.placeholders,
            self._splitter,
            context.memory,
            translate_branches,
        )
        records = [record for passage in passages for record in passage.records]
        for step in STEPS + CHECKS if checks else STEPS:
            step(records, context)
        translations = []
        for source, passage in zip(sources, passages, strict=True):
            source.restore_no_break_spaces(passage)
            translations.append(source.flag(passage.join(alternatives, context.memory)))
        if self._flag_log:
            self._flag_log.warn(segments, translations)
        return translations

    def with_memory(self, memory: HasIndex) -> "Translator":
        return self._copy(glossary=self._glossary, memory=memory)

    def with_glossary(self, glossary: Glossary) -> "Translator":
        return self._copy(glossary=glossary, memory=self.memory)

    def with_more_terms(self, terms: Mapping[str, str]) -> "Translator":
        """Adds to the glossary. A term that it has already gets the new translation."""
        glossary = self._glossary or Glossary({}, self.source, self.target)
        return self.with_glossary(glossary.with_literal_terms(terms))

    def rows_with_a_match(self, segments: Sequence[Segment]) -> list[int]:
        """Lists the segments for which, or for a sentence of which, the memory has anything."""
        memory, rows = self._look_up_in_memory(), []
        for row, segment in enumerate(segments if memory else []):
            coded = self.placeholders.recognise_source(segment)
            parts = [Sentence(coded.text, coded), *self._splitter.split(coded)]
            if memory and any(memory.best(part) for part in parts if isinstance(part, Sentence)):
                rows.append(row)
        return rows

    def _copy(self, glossary: Glossary | None, memory: HasIndex | None) -> "Translator":
        return Translator(
            self.model,
            beam=self.beam,
            glossary=glossary,
            placeholders=self._patterns,
            memory=memory,
            log_flags=bool(self._flag_log),
        )

    def _look_up_in_memory(self) -> MemoryLookup | None:
        """The memory is asked for each batch, since its files may change."""
        return MemoryLookup(self.memory.current(), self.placeholders) if self.memory else None

    def _make_context(self, alternatives: int, search: Search | None) -> Context:
        return Context(
            self.model,
            self._inline,
            self._capitals,
            self._glossary,
            self._look_up_in_memory(),
            search or self.model.engine.translate,
            Scorer(self.model.engine, self.model.tokenizer),
            beam=max(self.beam, alternatives + 1),
            alternatives=alternatives,
        )

    def _fits_the_model(self, text: str) -> bool:
        info = self.model.info
        # Markers make a sentence longer, so some of the model's positions are kept for them.
        limit = min(info.max_source_tokens, info.config.max_positions * 3 // 4)
        if len(text.encode()) < limit - 1:  # no token is shorter than a byte
            return True
        return len(self.model.tokenizer.encode([CODE.sub("x", text)])[0]) < limit


def split_into_passages(
    segments: Sequence[Segment],
    target: str,
    placeholders: Placeholders,
    splitter: SentenceSplitter,
    memory: MemoryLookup | None,
    translate_branches: Callable[[list[Segment]], list[Translation]],
) -> tuple[list[CodedSource], list[Passage]]:
    def is_in_memory(segment: Segment) -> bool:
        coded = placeholders.recognise_source(segment)
        return bool(memory and memory.exact(Sentence(coded.text, coded)))

    # These are copies, since the steps add codes of their own.
    copies = [
        replace(segment, text=_SURROGATES.sub("?", segment.text), codes=list(segment.codes))
        for segment in segments
    ]
    resolved = translate_choices(copies, target, translate_branches, is_in_memory)
    sources, passages = [], []
    for original, (own, branches) in zip(segments, resolved, strict=True):
        source = CodedSource.read(own, len(original.codes), placeholders, is_in_memory)
        sources.append(source)
        passages.append(Passage.split(original, source.segment, branches, splitter, memory))
    return sources, passages


def explained(text: str, segments: Sequence[Segment]) -> dict[str, Any]:
    """Describes a `text` that was put together from these translated segments."""
    parts = [segment.provenance for segment in segments if segment.provenance]
    return {"translation": text} | combined(parts).as_json()


def chunks(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    chunk, characters = [], 0
    for segment in segments:
        chunk.append(segment)
        characters += len(segment.text)
        if len(chunk) == CHUNK_SEGMENTS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _chunks_of_texts(texts: Iterable[str]) -> Iterator[list[Segment]]:
    if isinstance(texts, str):
        raise TypeError("Pass a list of texts, such as [text], not one string.")
    return chunks(map(Segment.plain, texts))
