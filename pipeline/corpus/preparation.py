"""From the user's corpora to clean training, validation and test files, in two streaming passes."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from pipeline.corpus.diagnostics import SAMPLE_PAIRS, find_swaps
from pipeline.corpus.fates import FATES, TRAIN, Fates, decide_fates
from pipeline.corpus.held_out import Rows
from pipeline.corpus.keys import loose_key
from pipeline.corpus.prepared import (
    CODED_SPLITS,
    CODES_HEADER,
    DRAWN,
    FORMAT_VERSION,
    MANIFEST_FILE,
    PreparedCorpus,
    codes_file,
)
from pipeline.corpus.request import Request
from pipeline.corpus.rules import CURES, PairRules
from pipeline.corpus.seen import were_seen
from pipeline.corpus.survey import Forbidden, Survey, joined, survey_corpus
from pipeline.formats.records import Pair, Tagged
from pipeline.storage import write_manifest

log = logging.getLogger(__name__)

EXAMPLES = 5

Splits = Mapping[str, Mapping[str, Rows]]


def prepare_corpus(request: Request, folder: Path) -> dict[str, Any]:
    """Writes the prepared corpus into `folder`, and returns its counts."""
    rules = PairRules(request.cleaning, request.source, request.target)
    rows = [row for sets in request.supplied.values() for rows in sets.values() for row in rows]
    forbidden = Forbidden(
        {loose_key(row[0]) for row in rows},
        {loose_key(reference) for row in rows for reference in row[1:] if reference},
    )
    splits = {**request.supplied, **{split: {DRAWN: rows} for split, rows in request.fixed.items()}}
    with TemporaryFile("w+", encoding="utf-8", newline="\n", dir=folder) as spool:
        surveys = [
            survey_corpus(text.name, text.records, rules, forbidden, spool, bool(request.update))
            for text in request.train
        ]
        warnings = _warn(request, splits, surveys)
        fates = decide_fates(request, surveys)
        tally = Counter(dict(zip(FATES, np.bincount(fates).tolist(), strict=False)))
        if tally["new"]:
            splits.setdefault("new", {})
        parts = np.split(fates, np.cumsum([len(survey.verdicts) for survey in surveys])[:-1])
        spool.seek(0)
        examples = _write(request, splits, parts, spool, folder)

    manifest: dict[str, Any] = {"source": request.source, "target": request.target}
    manifest["train"] = [
        {"name": text.name, "pairs": int((part == TRAIN).sum()), "weight": text.weight}
        | ({"update": text.update} if text.update else {})
        for text, part in zip(request.train, parts, strict=True)
    ]
    for split, sets in splits.items():
        sizes = {name: len(rows) for name, rows in sets.items()} or {DRAWN: tally[split]}
        manifest[split] = [{"name": name, "pairs": pairs} for name, pairs in sizes.items()]
    manifest |= {"synthetic": request.synthetic, "warnings": warnings, "examples": examples}
    manifest["lengths"] = _describe_lengths(surveys, fates)
    write_manifest(folder / MANIFEST_FILE, FORMAT_VERSION, manifest)
    PreparedCorpus(folder).complete()
    dropped = {reason: tally[reason] for reason in CURES}
    return {
        "read": len(fates),
        "kept": len(fates) - sum(dropped.values()),
        "dropped": dropped,
        "skipped": dict(sum((survey.skipped for survey in surveys), Counter[str]())),
        **{
            s: sum(part["pairs"] for part in manifest.get(s, []))
            for s in ("train", "valid", "test", *["new"] * ("new" in splits))
        },
    }


def _warn(request: Request, splits: Splits, surveys: Sequence[Survey]) -> list[str]:
    named = {text.name: survey for text, survey in zip(request.train, surveys, strict=True)}
    warnings = [
        f"{name} seems to slip near line or pair {survey.slip[0] + 1}: from there, each source "
        f"fits the target {abs(survey.slip[1])} {'later' if survey.slip[1] > 0 else 'earlier'}."
        for name, survey in named.items()
        if survey.slip
    ]
    largest_first = sorted(named, key=lambda name: -len(named[name].verdicts))
    samples = {name: named[name].sample for name in largest_first}
    for sets in request.supplied.values():
        samples |= {n: [Pair(*row[:2]) for row in rows[:SAMPLE_PAIRS]] for n, rows in sets.items()}
    warnings += [
        f"{name} seems to have source and target swapped, compared with {reference}."
        for name, reference in find_swaps(samples)
    ]
    for split in ("test", "general"):
        sources = [row[0] for rows in splits.get(split, {}).values() for row in rows]
        if (seen := request.parent_seen) is not None and (known := were_seen(sources, seen).sum()):
            warnings.append(
                f"The parent trained on {known:,} of the {split} set's {len(sources):,} sentences, "
                "so scores there are too high."
            )
    for warning in warnings:
        log.warning(warning)
    return warnings


def _write(
    request: Request, splits: Splits, parts: Sequence[Fates], spool: IO[str], folder: Path
) -> dict[str, list[dict[str, Any]]]:
    """Returns the first few pairs that each rule dropped."""
    examples: dict[str, list[dict[str, Any]]] = {}
    with ExitStack() as stack:
        names = {split: f"{split}.tsv" for split in ("train", *splits)}
        others = {f"{s}.codes": codes_file(s) for s in CODED_SPLITS} | {"dropped": "dropped.jsonl"}
        files = {
            key: stack.enter_context((folder / name).open("w", encoding="utf-8", newline="\n"))
            for key, name in (names | others).items()
        }
        written, coded = Counter[str](), {s: files[f"{s}.codes"] for s in CODED_SPLITS}

        def write(split: str, line: str, codes: Sequence[str]) -> None:
            files[split].write(line + "\n")
            written[split] += 1
            if codes and split in coded:
                print(written[split], *codes, sep="\t", file=coded[split])

        for file in coded.values():
            file.write(CODES_HEADER)
        for split, sets in splits.items():
            for row in (row for rows in sets.values() for row in rows):
                write(split, "\t".join(row), row.coded if isinstance(row, Tagged) else ())
        for text, part in zip(request.train, parts, strict=True):
            for number, (code, line) in enumerate(zip(part.tobytes(), spool, strict=False), 1):
                source, target, *codes = line[:-1].split("\t")
                if (fate := FATES[code]) in names:
                    if fate not in request.fixed:
                        write(fate, f"{source}\t{target}", codes)
                    continue
                entry = {"reason": fate, "corpus": text.name, "pair": number}
                entry |= {"source": source, "target": target}
                files["dropped"].write(json.dumps(entry, ensure_ascii=False) + "\n")
                if len(examples.setdefault(fate, [])) < EXAMPLES:
                    examples[fate].append(entry | {"source": source[:300], "target": target[:300]})
    return examples


def _describe_lengths(surveys: Sequence[Survey], fates: Fates) -> dict[str, Any]:
    sides = {s: joined(surveys, f"{s}_lengths")[fates == TRAIN] for s in ("source", "target")}
    longest = max(np.percentile(lengths, 99.5) for lengths in sides.values())
    edges = np.arange(41) * (longest // 40 + 1)
    return {
        "characters": sum(int(lengths.sum(dtype=np.int64)) for lengths in sides.values()),
        "edges": edges.tolist(),
        **{s: np.histogram(n.clip(max=edges[-1]), edges)[0].tolist() for s, n in sides.items()},
    }
