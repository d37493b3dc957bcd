"""Translates a request's texts for any protocol, each along the route that its language takes."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from pipeline.inference.server.catalog import Catalog, Route, RouteChoice, ends_of
from pipeline.inference.server.service import TEXT_OVERHEAD
from pipeline.text.directions import Direction
from pipeline.text.formats.html import fragments_with_segments
from pipeline.text.segment import Segment, Translate

Answer = TypeVar("Answer")


class TranslatedText(NamedTuple):
    text: str
    segments: Sequence[Segment]  # which it was put together from


def cost_in_queue(texts: Sequence[str]) -> int:
    return sum(len(text) + TEXT_OVERHEAD for text in texts)


def choose_routes(
    catalog: Catalog,
    directions: Sequence[Direction],
    texts: Sequence[str],
    detect: bool,
    has_tags: bool,
) -> list[RouteChoice]:
    """Gives each text the direction that was named, or else the one from its own language."""
    if not detect:
        return [RouteChoice(catalog.routes[directions[0]], directions[0].source) for _ in texts]
    if has_tags:
        texts = [re.sub("<[^<>]*>", " ", text) for text in texts]
    return [catalog.detect(text, directions) for text in texts]


def translate_by_route(
    texts: Sequence[str],
    choices: Sequence[RouteChoice],
    translate: Callable[[Route, list[str]], list[Answer]],
) -> list[Answer]:
    """Calls `translate` once for each route, and gives the answers in the order of the texts."""
    rows_by_route: dict[Route, list[int]] = {}
    for row, choice in enumerate(choices):
        rows_by_route.setdefault(choice.route, []).append(row)
    answers: dict[int, Answer] = {}
    for route, rows in rows_by_route.items():
        answers.update(zip(rows, translate(route, [texts[row] for row in rows]), strict=True))
    return [answers[row] for row in range(len(texts))]


def translate_html(
    texts: Sequence[str], route: Route, translate: Translate
) -> list[TranslatedText]:
    direction = ends_of(route) if route else None
    fragments = fragments_with_segments(texts, translate, direction)
    return [TranslatedText(text, segments) for text, segments in fragments]
