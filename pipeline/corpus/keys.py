"""64-bit fingerprints of text, so that millions of pairs can be compared in little memory."""

import unicodedata
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
import regex
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Keys = NDArray[np.uint64]

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_ASCII_LOWER = bytes(range(256)).lower()
_ASCII_NOT_WORDS = bytes(code for code in range(128) if not chr(code).isalnum())


def exact_keys(texts: Iterable[str]) -> Keys:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def pair_keys(rows: Iterable[Sequence[str]]) -> Keys:
    return exact_keys(f"{row[0]}\t{row[1]}" for row in rows)


def line_keys(lines: bytes) -> Keys:
    """The `pair_keys` of a TSV's lines."""
    return np.fromiter(map(xxh3_64_intdigest, lines.split(b"\n")[:-1]), np.uint64)


def loose_keys(texts: Iterable[str]) -> Keys:
    """The same for texts that differ only in case, spacing and punctuation.

    Models store these and held-out sets are drawn by them, so their values must never change.
    """
    digests, fresh = [], blake2b(digest_size=8).copy  # quicker than making one
    for content in map(_bare, texts):
        (digest := fresh()).update(content)
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)


def _bare(text: str) -> bytes:
    if text.isascii():
        words = text.encode().translate(_ASCII_LOWER, _ASCII_NOT_WORDS)
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = folded.encode().translate(None, _ASCII_NOT_WORDS)
        if not (rest := words.decode()).isalnum():  # the pattern is slow, and seldom needed
            words = _NOT_WORDS.sub("", rest).encode()
    return words or text.encode()
