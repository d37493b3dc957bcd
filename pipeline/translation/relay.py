"""Translations that took two models, or none."""

from dataclasses import replace

from pipeline.text.provenance import Provenance
from pipeline.text.segment import Segment
from pipeline.translation.confidence import Signs
from pipeline.translation.text_translation import Translation


def unchanged(segment: Segment) -> Translation:
    return Translation(replace(segment, provenance=Provenance()), [], Provenance(), Signs())


def relayed(first: Translation, second: Translation) -> Translation:
    """No unit of a memory stands behind the whole, and the doubts of both halves add up."""
    confidence = first.provenance.confidence * second.provenance.confidence
    flags = tuple(sorted({*first.flags, *second.flags}))
    whole = Provenance("model", None, confidence, flags, first.provenance.words)
    return second._replace(segment=replace(second.segment, provenance=whole), provenance=whole)
