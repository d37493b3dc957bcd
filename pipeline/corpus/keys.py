"""64-bit fingerprints of text, so that millions of pairs can be compared in little memory."""

import unicodedata
from hashlib import blake2b

import numpy as np
import regex
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_ASCII_NOT_WORDS = bytes(code for code in range(128) if not chr(code).isalnum())


def exact_key(text: str) -> int:
    return _digest(text.encode())


def loose_key(text: str) -> int:
    """The same for texts that differ only in case, spacing and punctuation."""
    if text.isascii():
        words = text.encode().lower().translate(None, _ASCII_NOT_WORDS)
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = folded.encode().translate(None, _ASCII_NOT_WORDS)
        if not (rest := words.decode()).isalnum():  # the pattern is slow, and seldom needed
            words = _NOT_WORDS.sub("", rest).encode()
    return _digest(words or text.encode())


def _digest(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest())
