"""What a server translates: its models' directions, and those through a shared language."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from pipeline.text import languages
from pipeline.text.directions import Direction, describe_directions, matching
from pipeline.text.language_detection import can_detect, language_probabilities

# Text is taken to be in the target language already only if that is this likely, which for a
# short label it never is.
MIN_TARGET_PROBABILITY = 0.9
MAX_TAG_LENGTH = 40

Route = tuple[Direction, ...]  # one direction, or two in a row


class RouteChoice(NamedTuple):
    route: Route  # empty for a text that is in the target language already
    language: str  # of the text
    probability: float = 1.0


def ends_of(route: Route) -> Direction:
    return Direction(route[0].source, route[-1].target)


class Catalog:
    def __init__(self, directions: Sequence[Direction]) -> None:
        self.routes = _routes_of(directions)
        tags = [tag for direction in self.routes for tag in direction]
        self.languages = list(dict.fromkeys(tags))

    def find(
        self, source: object, target: object, field_names: str = "source and target"
    ) -> list[Direction]:
        """Gives the one direction that a request names, or for `auto` all that reach its target."""
        if isinstance(source, str) and isinstance(target, str):
            directions = self._directions_between(source, target)
            if directions:
                return directions
        raise HTTPException(
            400, f"{field_names} must be one of {describe_directions(self.routes)}."
        )

    def only_route(self, directions: Sequence[Direction]) -> Route:
        """Gives the route of a request whose language is never detected, such as a file's."""
        if len(directions) > 1:
            raise HTTPException(400, "Name the source: it is only detected for text here.")
        return self.routes[directions[0]]

    def with_served_script(self, code: str) -> str:
        """Some tools can name only a language. Their `zh` is `zh-Hant` if no other is served."""
        if not (_is_tag(code) and code.isalpha()):
            return code
        served = [tag for tag in self.languages if languages.is_same_language(tag, code)]
        if served and not any(languages.matches(tag, code) for tag in served):
            return served[0]
        return code

    def _directions_between(self, source: str, target: str) -> list[Direction]:
        if source == "auto" and _is_tag(target):
            return matching(list(self.routes), None, target)
        if _is_tag(source) and _is_tag(target):
            return matching(list(self.routes), source, target)[:1]
        return []

    def detect(self, text: str, choices: Sequence[Direction]) -> RouteChoice:
        """Chooses a route by the text's language."""
        # They are entered backwards, so that the first choice with each source wins.
        route_by_source = {choice.source: self.routes[choice] for choice in reversed(choices)}
        sources = list(route_by_source)
        _require_detectable(sources)
        target = choices[0].target
        probabilities = language_probabilities(text, [*sources, target])
        source = max(reversed(sources), key=lambda tag: probabilities[tag])

        target_is_also_a_source = bool(matching(list(self.routes), target, None))
        is_in_target_language = (
            probabilities[target] >= MIN_TARGET_PROBABILITY
            and probabilities[target] > probabilities[source]
        )
        if target_is_also_a_source and is_in_target_language:
            return RouteChoice((), target, probabilities[target])
        return RouteChoice(route_by_source[source], source, probabilities[source])

    def listing(self) -> list[dict[str, Any]]:
        """Lists the languages. `en` stands beside `en-US`, as clients look for their own code."""
        aliases = _plain_aliases(self.languages)

        def entry(code: str, source: str) -> dict[str, Any]:
            targets = []
            for direction in self.routes:
                if direction.source == source:
                    targets.append(direction.target)
                    if direction.target in aliases:
                        targets.append(aliases[direction.target])
            return {"code": code, "name": languages.name(code), "targets": targets}

        entries = [entry(tag, tag) for tag in self.languages]
        return entries + [entry(alias, tag) for tag, alias in aliases.items()]


def _routes_of(directions: Sequence[Direction]) -> dict[Direction, Route]:
    """Adds to the models' own directions those that two of them reach in a row."""
    routes: dict[Direction, Route] = {direction: (direction,) for direction in directions}
    for first in directions:
        for second in matching(directions, first.target, None):
            source, target = first.source, second.target
            is_round_trip = languages.matches(source, target)
            if not is_round_trip and not matching(list(routes), source, target):
                routes[Direction(source, target)] = (first, second)
    return routes


def _plain_aliases(tags: Sequence[str]) -> dict[str, str]:
    """Maps a tag such as `en-US` to `en`, where no other tag could be meant by that."""
    plain_codes = {tag: _plain_code(tag) for tag in tags}
    counts = Counter(plain_codes.values())
    return {tag: code for tag, code in plain_codes.items() if code != tag and counts[code] == 1}


def _plain_code(tag: str) -> str:
    """Gives a tag's language alone, unless that would stand for something else."""
    code = languages.without_variants(tag)
    return code if languages.matches(tag, code) else tag


def _require_detectable(sources: Sequence[str]) -> None:
    if len(sources) == 1:  # there is nothing to tell apart
        return
    unknown = [tag for tag in sources if not can_detect(tag)]
    if unknown:
        raise HTTPException(400, f"{', '.join(unknown)} cannot be detected. Name the source.")


def _is_tag(text: str) -> bool:
    return len(text) <= MAX_TAG_LENGTH and bool(languages.parse(text))
