"""ICU messages: `{n, plural, one {# dog} other {# dogs}}`. Each branch is a segment of its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pipeline.text.plurals import categories, pick_form
from pipeline.text.segment import Code, Kind, Segment, parents

_HEAD = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,(\s*offset:\s*\d+)?")
_SELECTOR = re.compile(r"\s*(=?[\w-]+)\s*\{")
_END = re.compile(r"\s*\}")
_BRACE = re.compile(r"'[{}#][^']*'|[{}]")
MAX_DEPTH = 8


class Choice(NamedTuple):
    start: int
    end: int
    head: str
    kind: str
    branches: dict[str, str]

    def segments(self, whole: Segment, target: str) -> dict[str, Segment]:
        """A segment for each branch that the target language needs."""
        branches, found = self.branches, {}
        wanted: dict[str, int | None] = dict.fromkeys(branches)
        if self.kind != "select" and "other" in branches:
            needed = categories(target, ordinal=self.kind == "selectordinal")
            wanted = {name: None for name in branches if name.startswith("=")} | needed
        for name, count in wanted.items():
            segment = replace(whole, codes=list(whole.codes), count=count)
            text = pick_form(branches, name, target) if self.kind == "plural" else None
            text = text or branches.get(name, branches.get("other", ""))
            if self.kind != "select":
                text = text.replace("#", segment.add(Code(Kind.PLACEHOLDER, ["#"])))
            found[name] = segment.with_text(text)
        return found

    def write(self, branches: dict[str, str]) -> str:
        return self.head + "".join(f" {name} {{{text}}}" for name, text in branches.items()) + "}"


def find_choices(text: str) -> Iterator[Choice]:
    place = 0
    while head := _HEAD.search(text, place):
        place, branches = head.end(), {}
        while (name := _SELECTOR.match(text, place)) and (end := _closing(text, name.end())):
            branches[name[1]], place = text[name.end() : end - 1], end
        nested = all(parents(branch) is not None for branch in branches.values())
        if branches and nested and (last := _END.match(text, place)):
            yield Choice(head.start(), place := last.end(), head[0], head[1], branches)


def _closing(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        if (depth := depth + {"{": 1, "}": -1}.get(brace[0], 0)) == 0:
            return brace.end()
        if depth > 2 * MAX_DEPTH:
            break
    return None
