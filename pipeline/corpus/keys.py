"""64-bit fingerprints of text, so that millions of pairs can be compared in little memory."""

import unicodedata
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
import regex
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_ASCII_LOWER = bytes(range(256)).lower()
_ASCII_NOT_WORDS = bytes(code for code in range(128) if not chr(code).isalnum())


def exact_keys(texts: Iterable[str]) -> Keys:
    return _digests(map(str.encode, texts))


def pair_keys(rows: Iterable[Sequence[str]]) -> Keys:
    return exact_keys(f"{row[0]}\t{row[1]}" for row in rows)


def line_keys(lines: bytes) -> Keys:
    """The `pair_keys` of a TSV's lines."""
    return _digests(lines.split(b"\n")[:-1])


def loose_keys(texts: Iterable[str]) -> Keys:
    """The same for texts that differ only in case, spacing and punctuation."""
    return _digests(map(_bare, texts))


def _bare(text: str) -> bytes:
    if text.isascii():
        words = text.encode().translate(_ASCII_LOWER, _ASCII_NOT_WORDS)
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = folded.encode().translate(None, _ASCII_NOT_WORDS)
        if not (rest := words.decode()).isalnum():  # the pattern is slow, and seldom needed
            words = _NOT_WORDS.sub("", rest).encode()
    return words or text.encode()


def _digests(contents: Iterable[bytes]) -> Keys:
    digests, fresh = [], blake2b(digest_size=8).copy  # quicker than making one
    for content in contents:
        (digest := fresh()).update(content)
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)
