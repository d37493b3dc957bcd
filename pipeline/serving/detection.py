"""Which of the served languages a text is in."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pipeline.text import languages


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # takes a second to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def can_detect(tag: str) -> bool:
    return any(languages.matches(code, tag) for code in _identifier().nb_classes)


def detect(text: str, served: Sequence[str]) -> list[dict[str, Any]]:
    """The likeliest first, with a confidence from 0 to 100. The first served, if none is known."""
    ranked = _identifier().rank(text[:2000].encode(errors="replace").decode())
    chances = {tag: sum(p for code, p in ranked if languages.matches(code, tag)) for tag in served}
    total = sum(chances.values()) or 1
    return [
        {"language": tag, "confidence": round(100 * float(chances[tag] / total), 1)}
        for tag in sorted(served, key=lambda tag: -chances[tag])
    ]
