"""How tags travel in OPUS-CAT's protocol.

A plug-in keeps the tags to itself. The answer cuts the source and the translation into pieces,
and links them. The plug-in puts a tag that stood before a source piece before the linked piece.
"""

import re
from typing import Any, NamedTuple

from pipeline.inference.checking.lexicon import Lexicon
from pipeline.inference.server.word_links import link_tokens
from pipeline.text.segment import Code, Kind, Segment, SegmentBuilder
from pipeline.text.tokenizers.tokenizer import SPACE_MARK
from pipeline.text.words import TOKEN

# Trados writes one of these words for each tag, with a space on both sides.
_TAG_WORD = re.compile(" (PLACEHOLDER|TAGPAIRSTART|TAGPAIREND) ")
_SURELY_A_TAG = re.compile(r" TAGPAIR(START|END) |(?<!\S) PLACEHOLDER | PLACEHOLDER (?!\S)")
_WORD_PLACEHOLDER = re.compile("(?<= )PLACEHOLDER(?= )")
_SENTENCEPIECE = 1  # the protocol's number for pieces that write a space as SentencePiece does


class _Tag(NamedTuple):
    pieces_before: int  # in the source
    is_placeholder: bool


class _Pieces(NamedTuple):
    source: list[str]
    target: list[str]
    links: dict[int, int]


def read(text: str) -> Segment:
    if _SURELY_A_TAG.search(text):
        return _read_tags_of_trados(text)
    # Between two words, PLACEHOLDER may be a word itself. It is kept, which suits Trados too.
    segment = Segment.plain(text)
    return segment.with_text(
        _WORD_PLACEHOLDER.sub(
            lambda word: segment.add(Code(Kind.PLACEHOLDER, [word[0]])), segment.text
        )
    )


def _read_tags_of_trados(text: str) -> Segment:
    builder = SegmentBuilder()
    pieces_before = 0
    for index, part in enumerate(_TAG_WORD.split(text)):
        is_text = index % 2 == 0
        if is_text and part:
            builder.text(part)
            pieces_before += 1
        elif part == "PLACEHOLDER":
            builder.alone(Kind.PLACEHOLDER, _Tag(pieces_before, is_placeholder=True))
        elif part == "TAGPAIRSTART":
            builder.open("pair", _Tag(pieces_before, is_placeholder=False))
        elif part == "TAGPAIREND":
            builder.close("pair", _Tag(pieces_before, is_placeholder=False))
    return builder.finish()


def write(source: Segment, translation: Segment, lexicon: Lexicon | None) -> dict[str, Any]:
    """Gives the fields of OPUS-CAT's `TranslationPair`."""
    if any(isinstance(piece, _Tag) for piece in source.pieces()):
        pieces = _cut_at_tags(source, translation)
        text = re.sub(" {2,}", " ", "".join(pieces.target))
    else:
        text = translation.write()
        pieces = _cut_into_words(source.write(), text, lexicon)
    links = sorted(pieces.links.items())
    return {
        "translation": text,
        "Translation": text,
        "SegmentedSourceSentence": [piece.replace(" ", SPACE_MARK) for piece in pieces.source],
        "SegmentedTranslation": [piece.replace(" ", SPACE_MARK) for piece in pieces.target],
        "SegmentedAlignmentSourceToTarget": {before: [after] for before, after in links},
        "AlignmentString": " ".join(f"{before}-{after}" for before, after in links),
        "Segmentation": _SENTENCEPIECE,
    }


def _cut_at_tags(source: Segment, translation: Segment) -> _Pieces:
    """Each stretch between tags is a piece, so the links say just where the model put each tag."""
    source_pieces, _ = _stretches_and_tags(source)
    target_pieces, target_tags = _stretches_and_tags(translation)
    links: dict[int, int] = {}
    for tag, position in target_tags:
        # Tags that touch in the source can only move together. A placeholder decides where to.
        if tag.pieces_before not in links or tag.is_placeholder:
            links[tag.pieces_before] = position
    if target_pieces and target_pieces[0].startswith(" "):
        # The plug-in strips the first piece, which must not be the one after a leading tag.
        target_pieces.insert(0, " ")
        links = {before: after + 1 for before, after in links.items()}
    return _Pieces(source_pieces, target_pieces, links)


def _stretches_and_tags(segment: Segment) -> tuple[list[str], list[tuple[_Tag, int]]]:
    """Each tag comes with the number of stretches of text before it."""
    stretches: list[str] = []
    tags = []
    follows_text = False
    for piece in segment.pieces():
        if isinstance(piece, _Tag):
            tags.append((piece, len(stretches)))
        elif follows_text:
            stretches[-1] += piece
        else:
            stretches.append(piece)
        follows_text = not isinstance(piece, _Tag)
    return stretches, tags


def _cut_into_words(source: str, translation: str, lexicon: Lexicon | None) -> _Pieces:
    """memoQ does not say where its tags are, so every word gets a link if one can be found."""
    source_tokens, target_tokens = _tokens(source), _tokens(translation)
    links = link_tokens(source_tokens, target_tokens, lexicon)
    links[0] = 0  # tags around the whole segment stay there
    links[len(source_tokens)] = len(target_tokens)
    return _Pieces(source_tokens, target_tokens, links)


def _tokens(text: str) -> list[str]:
    words = text.rstrip()
    tokens: list[str] = TOKEN.findall(words)
    if words != text:
        tokens.append(text[len(words) :])
    return tokens
