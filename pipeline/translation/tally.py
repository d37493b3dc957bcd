"""Words by match band, as a quote or a reviewer's plan counts them."""

from collections import Counter

from pipeline.text.provenance import BANDS, Provenance


class Tally:
    def __init__(self) -> None:
        self._words, self._to_review = Counter[str](), 0

    def add(self, provenance: Provenance) -> None:
        self._words[provenance.band] += provenance.words
        self._to_review += provenance.words * provenance.needs_review

    def describe(self) -> str:
        bands = ", ".join(f"{band}: {self._words[band]:,}" for band in BANDS)
        return f"{self._words.total():,} words. By match, {bands}. To review: {self._to_review:,}."
