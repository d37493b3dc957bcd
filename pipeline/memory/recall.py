"""Looking a request's text up."""

from functools import cache
from typing import TYPE_CHECKING

from pipeline.annotations.matches import Match
from pipeline.memory.fitting import fit
from pipeline.memory.units import in_order_of_trust
from pipeline.text.placeholders import Placeholders
from pipeline.text.segment import CODE
from pipeline.text.sentences import Sentence
from pipeline.text.words import comparable_words

if TYPE_CHECKING:  # a model without a memory needs no tantivy
    from pipeline.memory.index import Index

# The same words in another case, or with other punctuation.
ALMOST = 0.99
MAX_RIVALS = 50


class Recall:
    """For one batch of requests, since it keeps what it has found."""

    def __init__(self, index: "Index", placeholders: Placeholders) -> None:
        self._placeholders, self._near = placeholders, cache(index.near)
        self._with_words = cache(lambda words: in_order_of_trust(index.with_words(words)))

    def exact(self, sentence: Sentence) -> Match | None:
        units = self._with_words(self._words(sentence))[:MAX_RIVALS]
        matches = (fit(unit, 1.0, sentence, self._placeholders) for unit in units)
        return next((match for match in matches if match.is_exact), None)

    def best(self, sentence: Sentence, whole: bool = False) -> Match | None:
        """With `whole`, only a whole unit: not one sentence of a longer one."""
        if (exact := self.exact(sentence)) and exact.is_whole >= whole:
            return exact
        found = (near for near in self._near(self._words(sentence)) if near.unit.is_whole >= whole)
        if not (near := next(found, None)):
            return None
        unit = [*self._with_words(tuple(near.words)), near.unit][0]
        match = fit(unit, min(ALMOST, near.similarity), sentence, self._placeholders)
        return match._replace(is_exact=False)

    def _words(self, sentence: Sentence) -> tuple[str, ...]:
        """As the index has them, which knows nothing of a project's own placeholders."""

        def spell(code: str) -> str:
            first = [*sentence.segment.code(code).start, None][0]
            return first if isinstance(first, str) and self._placeholders.is_own(first) else code

        return tuple(comparable_words(CODE.sub(lambda code: spell(code[0]), sentence.text)))
