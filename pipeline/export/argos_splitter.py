"""A sentence splitter for an Argos package, which would otherwise download one.

Argos runs a splitter as an ONNX graph that labels each character. Ours learns nothing: it is the
rules of `text/sentences.py` as patterns of characters, and each pattern is one filter of a
convolution. A sentence ends where a pattern for an end matches, and none for an exception does.
"""

import json
import string
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from pipeline.text import sentences

_PADDING, _OTHER, _OTHER_LOWER_CASE = range(3)  # the first ids
_LABELS = 3
_INSIDE_A_SENTENCE, _END_OF_SENTENCE = 0, 2
_EXCEPTION_WEIGHT = -100  # it outweighs any number of ends

_CYRILLIC = "".join(map(chr, range(ord("А"), ord("я") + 1)))
_CONSONANTS = "bcdfghjklmnpqrstvwxz"
_BEFORE_A_WORD = " .("
_CHARACTERS = sorted(
    {
        *string.printable,
        *_CYRILLIC,
        *"ÄÖÜ",
        *sentences.STOPS,
        *sentences.FULL_WIDTH_STOPS,
        *sentences.CLOSING_QUOTES,
    }
)
_IDS = {character: index for index, character in enumerate(_CHARACTERS, _OTHER_LOWER_CASE + 1)}
_ID_COUNT = max(_IDS.values()) + 1

_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
splitter (int64[batch, length] units, float[batch, length, 0] features)
    => (float[batch, length, 3] labels) {
    padded = Pad(units, margins, space)
    one_hot = Gather(identity, padded)
    channels = Transpose<perm = [0, 2, 1]>(one_hot)
    sums = Conv(channels, filters, thresholds)
    matches = Relu(sums)
    scores = Conv(matches, votes, default_scores)
    labels = Transpose<perm = [0, 2, 1]>(scores)
}
"""

Choice = list[int]  # the ids that may stand in one place


class _Pattern(NamedTuple):
    before: list[Choice]  # it ends with the last character of the sentence
    after: list[Choice]


def write_splitter(path: Path) -> None:
    ends, exceptions = _ends(), _exceptions()
    patterns = ends + exceptions
    left = max(len(pattern.before) for pattern in patterns) - 1
    right = max(len(pattern.after) for pattern in patterns)
    filters = np.zeros((len(patterns), _ID_COUNT, left + 1 + right), np.float32)
    thresholds = np.zeros(len(patterns), np.float32)
    for row, pattern in enumerate(patterns):
        places = pattern.before + pattern.after
        for column, ids in enumerate(places, left + 1 - len(pattern.before)):
            filters[row, ids, column] = 1
        thresholds[row] = 1 - len(places)  # so the sum is positive only if every place matches
    votes = np.zeros((_LABELS, len(patterns), 1), np.float32)
    votes[_END_OF_SENTENCE, : len(ends)] = 1
    votes[_END_OF_SENTENCE, len(ends) :] = _EXCEPTION_WEIGHT
    default_scores = np.zeros(_LABELS, np.float32)
    default_scores[_INSIDE_A_SENTENCE] = 0.5

    arrays: dict[str, NDArray[np.generic]] = {
        "margins": np.array([0, left, 0, right], np.int64),
        "space": np.array(_IDS[" "], np.int64),
        "identity": np.eye(_ID_COUNT, dtype=np.float32),
        "filters": filters,
        "thresholds": thresholds,
        "votes": votes,
        "default_scores": default_scores,
    }
    model = onnx.parser.parse_model(_GRAPH)
    for name, array in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    settings = {"config": json.dumps({"feat_funcs": []}), "vocab": json.dumps(_vocabulary())}
    onnx.helper.set_model_props(model, settings)
    onnx.checker.check_model(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def _vocabulary() -> dict[str, dict[str, int]]:
    every_character = map(chr, range(sys.maxunicode + 1))
    lower_case = {letter: _OTHER_LOWER_CASE for letter in every_character if letter.islower()}
    return {"_unit2id": {"<PAD>": _PADDING, "<UNK>": _OTHER, **lower_case, **_IDS}}


def _one_of(characters: str) -> Choice:
    return [_IDS[character] for character in characters]


def _none_of(characters: str) -> Choice:
    return sorted(set(range(_ID_COUNT)) - set(_one_of(characters)))


def _ends() -> list[_Pattern]:
    stop, quote = _one_of(sentences.STOPS), _one_of(sentences.CLOSING_QUOTES)
    full_width_stop = _one_of(sentences.FULL_WIDTH_STOPS)
    no_more_signs = _none_of(sentences.FULL_WIDTH_STOPS + sentences.CLOSING_QUOTES)
    patterns = []
    for quotes in range(3):
        patterns.append(_Pattern([stop] + [quote] * quotes, [_one_of(" ")]))
        patterns.append(_Pattern([full_width_stop] + [quote] * quotes, [no_more_signs]))
    return patterns


def _exceptions() -> list[_Pattern]:
    space, stop, digit = _one_of(" "), _one_of("."), _one_of(string.digits)
    start = _one_of(_BEFORE_A_WORD)
    lower_case = [_OTHER_LOWER_CASE, *(_IDS[one] for one in _CHARACTERS if one.islower())]
    consonant, any_consonant = _one_of(_CONSONANTS), _one_of(_CONSONANTS + _CONSONANTS.upper())
    capital = _one_of(string.ascii_uppercase + "ÄÖÜ")
    no_number = _none_of(string.digits + ".,")

    abbreviations = [[_one_of(string.ascii_letters + _CYRILLIC)]]  # an initial
    abbreviations += [[any_consonant] + [consonant] * count for count in (1, 2, 3)]
    abbreviations += [[_one_of(letter) for letter in word] for word in sentences.TITLES]
    abbreviations += [
        [_one_of(letter + letter.upper()) for letter in word] for word in sentences.ABBREVIATIONS
    ]
    before_a_number = [[capital] + [lower_case] * count for count in (1, 2, 3)]
    before_a_number += [[_one_of(letter) for letter in word] for word in sentences.BEFORE_A_NUMBER]

    patterns = [
        _Pattern([_none_of(" ")], [space, lower_case]),  # the next word has no capital
        _Pattern([no_number, start, digit, stop], []),  # an ordinal, such as "3."
        _Pattern([no_number, start, digit, digit, stop], []),
    ]
    for word in abbreviations:
        patterns.append(_Pattern([start, *word, stop], []))
    for word in before_a_number:
        patterns.append(_Pattern([start, *word, stop], [space, digit]))
    return patterns
