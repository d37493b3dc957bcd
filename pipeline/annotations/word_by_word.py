"""`Inline.show_pair` and its encoding, several times faster, for pairs without codes.

No piece and no slot reaches across a space, so what becomes of each word can be remembered.
Ids are held as the characters of a string, which join faster than lists do.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from pipeline.annotations.inline import ITEM, Inline, Slot
from pipeline.text.placeholders import may_have_codes, respell
from pipeline.vocabulary.tokenizer import SPACE_MARK, Marked, Tokenizer

REMEMBERED_WORDS = 500_000

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
Span = tuple[int, int]
_GAP = chr(0x10FFFF)  # no id is this large


def as_text(ids: Sequence[int]) -> str:
    return "".join(map(chr, ids))


class _Remembered(dict[Key, Value], Generic[Key, Value]):
    def __init__(self, find: Callable[[Key], Value]) -> None:
        self._find = find

    def __missing__(self, key: Key) -> Value:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        found = self[key] = self._find(key)
        return found


class WordByWord:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._inline = tokenizer, Inline(tokenizer)
        self._markers = as_text(tokenizer.markers.slots)
        self._respelt, self._end = chr(tokenizer.markers.respelt), chr(tokenizer.markers.term_end)
        self._ids = _Remembered[str, str](lambda word: as_text(tokenizer.encode([word])[0]))
        self._slots = _Remembered[str, tuple[Slot, ...]](lambda w: (*self._inline.find_slots(w),))
        self._offered = _Remembered[str, str](self._offer)
        self._around = _Remembered[tuple[str, tuple[Span, ...]], str](self._encode_around)

    def plain(self, text: str) -> str:
        if _is_irregular(text):
            return self._encode([f" {text}"])
        return "".join(map(self._ids.__getitem__, text.split(" ")))

    def pair(self, source: str, target: str, first: int) -> tuple[str, str]:
        if not (_is_irregular(source) or _is_irregular(target) or may_have_codes(source + target)):
            words, count = source.split(" "), len(self._markers)
            parts = "".join(map(self._offered.__getitem__, words)).split(_GAP)
            if len(texts := parts[1::2]) <= count:
                if any(text in target or text[0].isdigit() for text in texts):
                    return self._with_answers(words, target, first)
                parts[1::2] = (2 * self._markers)[first % count :][: len(texts)]
                return "".join(parts), "".join(map(self._ids.__getitem__, target.split(" ")))
        shown = self._inline.show_pair(source, target, first)
        return self._encode(shown[0]), self._encode(shown[1])

    def _offer(self, word: str) -> str:
        """Its ids as a source, with each slot's text between two gaps where its marker goes."""
        if not (slots := self._inline.find_slots(word)):
            return self._ids[word]
        fillings = {s[:2]: f"{_GAP}{s.text}{_GAP}{self._ids[s.text]}{self._end}" for s in slots}
        return self._join([word], {0: fillings})

    def _with_answers(self, words: list[str], target: str, first: int) -> tuple[str, str]:
        """The target may repeat a slot, and a number that it does not repeat is none."""
        each = enumerate(map(self._slots.__getitem__, words))
        slots = [(place, slot) for place, own in each if own for slot in own]
        targets, taken = target.split(" "), set[tuple[int, Span]]()
        asked, answered = dict[int, dict[Span, str]](), dict[int, dict[Span, str]]()
        for place, slot in slots:
            text, marker = slot.text, self._markers[first % len(self._markers)]
            may_recur = slot.required or text in target
            if answer := may_recur and _find_answer(slot, targets, taken):
                taken.add(answer[:2])
                answered.setdefault(answer[0], {})[answer[1]] = marker + self._respelt * answer[2]
            if answer or not slot.required:
                asked.setdefault(place, {})[slot[:2]] = marker + self._ids[text] + self._end
                first += 1
        return self._join(words, asked), self._join(targets, answered)

    def _join(self, words: list[str], marked: dict[int, dict[Span, str]]) -> str:
        ids = [*map(self._ids.__getitem__, words)]
        for place, fillings in marked.items():
            spans = tuple(sorted(fillings))
            first, *rest = self._around[words[place], spans].split(_GAP)
            filled = (fillings[span] + after for span, after in zip(spans, rest, strict=True))
            ids[place] = first + "".join(filled)
        return "".join(ids)

    def _encode_around(self, key: tuple[str, tuple[Span, ...]]) -> str:
        places: list[tuple[int, int, Marked]] = [(*span, [ord(_GAP)]) for span in key[1]]
        return self._encode(self._inline.mark(key[0], places, {}))

    def _encode(self, parts: Marked) -> str:
        return as_text(self._tokenizer.encode_marked([parts])[0])


def _find_answer(
    slot: Slot, words: list[str], taken: set[tuple[int, Span]]
) -> tuple[int, Span, bool] | None:
    """The first place where the target repeats it, and whether it is respelt there."""
    for spelling in dict.fromkeys([slot.text, respell(slot.text)]):
        for place, word in enumerate(words):
            for item in ITEM.finditer(word) if spelling in word else ():
                if item[0] == spelling and (place, item.span()) not in taken:
                    return place, item.span(), spelling != slot.text
    return None


def _is_irregular(text: str) -> bool:
    return not text or text[0] == " " or text[-1] == " " or "  " in text or SPACE_MARK in text
