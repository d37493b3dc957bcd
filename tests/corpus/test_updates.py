"""Fixed held-out sets, and what an update supersedes."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import pytest

from pipeline import UserError
from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared import PreparedCorpus
from pipeline.corpus.prepared_rows import read_rows
from pipeline.corpus.preparing.cleaning import Cleaning
from pipeline.corpus.preparing.fixed_sets import FixedSets
from pipeline.corpus.preparing.preparation import prepare_corpus
from pipeline.corpus.preparing.request import PreparationRequest, TrainingText
from pipeline.text.formats.records import Pair
from tests.support.corpora import records, write

PURPOSES = {split: {"source": "en", "target": "de"} for split in ("valid", "test", "new")}


def pairs(first, count):
    return [Pair(f"house {n}", f"Haus {n}") for n in range(first, first + count)]


@pytest.fixture
def prepare(tmp_path):
    def run(*texts, after=None, **more):
        """Every text but the first is an update. The sets of the corpus `after` are kept."""
        train = [TrainingText(f"text {n}", text, update=n) for n, text in enumerate(texts)]
        drawn = {"valid": {}, "test": {}}
        request = PreparationRequest(
            "en", "de", train, drawn, dict.fromkeys(drawn), Cleaning(), **more
        )
        if after:
            FixedSets.from_corpus(after.folder, PURPOSES).save(tmp_path / "sets.json")
            stored = FixedSets.load(tmp_path / "sets.json")
            request = replace(request, fixed=stored.rows_for(PURPOSES, after.pair))
        folder = Path(mkdtemp(dir=tmp_path))
        prepare_corpus([request], folder)
        return PreparedCorpus(folder)

    return run


def rows(corpus, split):
    return [Pair(*row) for row in read_rows(corpus.folder / f"{split}.tsv")]


def sources(corpus, split):
    return {pair.source for pair in rows(corpus, split)}


def test_the_sets_stay_when_text_is_added_corrected_or_removed(prepare):
    first = prepare(pairs(0, 400))
    gone, corrected, *_ = rows(first, "test")
    changed = pairs(0, 900)
    changed.remove(gone)
    changed[changed.index(corrected)] = Pair(corrected.source, "Neu")
    second = prepare(changed, after=first)
    for split in ("valid", "test"):
        assert rows(second, split) == rows(first, split)
        assert not sources(first, split) & sources(second, "train")
    assert len(rows(second, "train")) == 860


def test_keeping_the_sets_changes_no_file_and_no_inline_code(prepare, real_data):
    memory = records(real_data / "libreoffice/valid.tmx.gz")
    first = prepare(memory, memory[:5] + pairs(0, 200))
    second = prepare(memory, memory[:5] + pairs(0, 200), after=first)
    assert len((first.folder / "test.codes.tsv").read_text().splitlines()) > 5
    assert len(rows(first, "new")) > 10
    for file in first.folder.iterdir():
        assert file.read_bytes() == (second.folder / file.name).read_bytes(), file.name


def test_another_draw_takes_other_sentences_but_none_that_a_parent_saw(prepare):
    first = set(rows(prepare(pairs(0, 2000), draw=0), "test"))
    second = set(rows(prepare(pairs(0, 2000), draw=1), "test"))
    assert len(first) == len(second) == 100 and len(first & second) < 20
    seen = loose_keys(pair.source for pair in pairs(0, 1000))
    assert set(rows(prepare(pairs(0, 2000), parent_seen=seen), "test")) < set(pairs(1000, 1000))
    with pytest.raises(UserError, match="parent trained on too much"):
        prepare(pairs(0, 1010), parent_seen=seen)


def test_the_whole_memory_again_brings_only_what_is_new(prepare):
    first = prepare(pairs(0, 400))
    updated = prepare(pairs(0, 400), pairs(0, 600), after=first)
    assert [part["pairs"] for part in updated.manifest["train"]] == [360, 180]
    assert set(rows(updated, "new")) < set(pairs(400, 200))
    with pytest.raises(UserError, match="brings nothing"):
        prepare(pairs(0, 400), pairs(0, 100), after=first)


def read_as_tmx(path, *units):
    """A unit is a source, a target, and the attributes of the unit and of its target."""
    body = "".join(
        f'<tu {on_unit}><tuv xml:lang="en"><seg>{source}</seg></tuv>'
        f'<tuv xml:lang="de" {on_target}><seg>{target}</seg></tuv></tu>'
        for source, target, on_unit, on_target in units
    )
    return records(write(path, f'<tmx version="1.4"><header/><body>{body}</body></tmx>'))


def test_the_newer_translation_wins_by_date_and_else_by_file(prepare, tmp_path):
    early, late = 'changedate="20200101T120000Z"', 'changedate="20250101T120000Z"'
    old = read_as_tmx(
        tmp_path / "old.tmx",
        ("Save", "Sichern", early, ""),
        ("Open", "Öffnen", early, late),
        ("Close", "Zumachen", late, ""),
        ("Bank", "Ufer", early, ""),
        ("Bank", "Sitzbank", late, ""),
        ("save", "sparen", early, ""),
    )
    new = read_as_tmx(
        tmp_path / "new.tmx",
        ("Save", "Speichern", late, ""),
        ("Open", "Aufmachen", early, ""),
        ("Close", "Schließen", 'changedate="soon"', ""),
        ("Close", "Beenden", "", ""),
    )
    corpus = prepare(pairs(0, 400) + old, new, after=prepare(pairs(0, 400)))
    dropped = map(json.loads, (corpus.folder / "dropped.jsonl").read_text().splitlines())
    assert {(entry["target"], entry["reason"]) for entry in dropped} == {
        (target, "superseded") for target in ("Sichern", "Aufmachen", "Zumachen")
    }
