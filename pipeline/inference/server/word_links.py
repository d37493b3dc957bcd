"""Guesses which token of a translation renders each token of its source, for tools that ask."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pipeline.inference.checking.lexicon import Lexicon, key_of

# A token at the far end of the translation counts this much less than one in the same place.
DISTANCE_PENALTY = 0.7


def link_tokens(
    source: Sequence[str], target: Sequence[str], lexicon: Lexicon | None
) -> dict[int, int]:
    """Maps source positions to target positions. A token with no known partner is left out."""
    positions_by_key = defaultdict(list)
    for position, token in enumerate(target):
        word = token.strip().lower()
        for key in lexicon.target.look_up(word).keys if lexicon else [key_of(word)]:
            positions_by_key[key].append(position)
    links = {}
    for position, token in enumerate(source):
        word = token.strip().lower()
        translations = lexicon.source.look_up(word).translations if lexicon else {}
        chances = {**translations, key_of(word): 1.0}  # names, numbers and signs are copied
        same_place = position * len(target) / len(source)
        partner = _likeliest_position(chances, positions_by_key, same_place, len(target))
        if partner is not None:
            links[position] = partner
    return links


def _likeliest_position(
    chances: Mapping[int, float],
    positions_by_key: Mapping[int, list[int]],
    same_place: float,
    length: int,
) -> int | None:
    best_score, best_position = 0.0, None
    for key in chances.keys() & positions_by_key.keys():
        positions = positions_by_key[key]
        following = bisect_left(positions, same_place)
        for position in positions[max(0, following - 1) : following + 1]:  # the two nearest
            score = chances[key] * (1 - DISTANCE_PENALTY * abs(position - same_place) / length)
            if score > best_score:
                best_score, best_position = score, position
    return best_position
