import json
import re

import pytest

from pipeline.corpus.prepared_rows import read_rows
from pipeline.corpus.preparing.row_status import HELD_OUT_STATUSES, LABELS, RowStatus
from pipeline.corpus.preparing.rules import CURES
from pipeline.corpus.sample import generate_pairs
from pipeline.errors import UserError
from tests.support.preparing import prepare

GOOD = list(dict.fromkeys(generate_pairs(400)))
# For each rule, a pair that it drops and the setting that switches it off.
FAULTS = {
    "empty": (("A dog.", ""), {"empty": False}),
    "too_long": (("word " * 300, "Wort " * 300), {"max_characters": 0}),
    "untranslated": (("The same text.", "the same text."), {"untranslated": False}),
    "wrong_script": (("The dog barks at the NBA.", "Собака лает на NBA."), {"wrong_script": False}),
    "length_ratio": (("Yes.", "Das ist ein sehr langer Satz, der " * 4), {"max_ratio": 0}),
    "duplicate": (GOOD[0], {"duplicates": False}),
}


def training_pairs(corpus):
    return {tuple(row) for row in read_rows(corpus.folder / "train.tsv")}


def warnings_about(folder, *corpora):
    _, corpus = prepare(folder, *corpora)
    return corpus.manifest["warnings"]


def test_every_reason_for_dropping_has_a_cure():
    not_dropped = (RowStatus.TRAIN, *HELD_OUT_STATUSES)
    assert [LABELS[status] for status in RowStatus if status not in not_dropped] == list(CURES)


@pytest.mark.parametrize("reason", FAULTS)
def test_each_rule_counts_explains_and_can_be_switched_off(tmp_path, reason):
    pair, switched_off = FAULTS[reason]
    rows = [*GOOD[:50], pair, *GOOD[50:]]
    counts, corpus = prepare(tmp_path, rows)
    assert {rule: n for rule, n in counts["dropped"].items() if n} == {reason: 1}
    assert counts["kept"] == counts["train"] + counts["valid"] + counts["test"] == len(GOOD)
    assert training_pairs(corpus) <= set(GOOD)
    dropped = json.loads((tmp_path / "dropped.jsonl").read_text())
    assert (dropped["reason"], dropped["pair"], dropped["source"]) == (reason, 51, pair[0])
    counts, _ = prepare(tmp_path, rows, **switched_off)
    assert counts["kept"] == len(rows)


def test_all_translations_of_a_source_stay_on_one_side(tmp_path):
    variants = [(source.upper().rstrip("."), target + " Ja.") for source, target in GOOD]
    _, corpus = prepare(tmp_path, GOOD + variants)
    splits = [corpus.held_out(split).sources for split in ("valid", "test")]
    splits.append([source for source, _ in training_pairs(corpus)])
    keys = [{source.lower().rstrip(".") for source in split} for split in splits]
    assert all(keys)
    assert sum(map(len, keys)) == len(set().union(*keys))


def test_a_supplied_test_set_is_never_filtered_and_never_trained_on(tmp_path):
    test = [
        (GOOD[0].source.upper().replace(" ", " , "), "x"),
        ("y", GOOD[1].target),
        ("Same", "Same"),
        ("a", ""),
    ]
    counts, corpus = prepare(tmp_path, GOOD, test=test)
    assert counts["dropped"]["in_held_out"] == 2
    held_out = corpus.held_out("test")
    assert list(zip(held_out.sources, held_out.references[0], strict=True)) == test
    assert not set(GOOD[:2]) & training_pairs(corpus)


def test_a_slip_and_a_swap_are_located(tmp_path):
    sources, targets = zip(*GOOD, strict=True)
    assert warnings_about(tmp_path, GOOD[:300], GOOD[300:]) == []
    slipped = zip(sources, targets[:200] + targets[201:], strict=False)
    (slip,) = warnings_about(tmp_path, slipped)
    assert int(re.search(r"pair (\d+)", slip)[1]) == pytest.approx(201, abs=10)
    swapped = [(target, source) for source, target in GOOD[300:]]
    (swap,) = warnings_about(tmp_path, GOOD[:300], swapped)
    assert swap.startswith("corpus 2 seems to have source and target swapped")


def test_dropping_most_of_the_corpus_stops_and_names_the_rule(tmp_path):
    with pytest.raises(UserError, match=r"by the rule wrong_script.*cleaning.wrong_script"):
        prepare(tmp_path, GOOD, target="ru")


def test_too_little_text_is_an_error(tmp_path):
    with pytest.raises(UserError, match="too few"):
        prepare(tmp_path, GOOD[:3])


@pytest.mark.parametrize(
    ("target", "text"),
    [("ja", "これは{}番目のテストです。"), ("th", "นี่คือการทดสอบที่{}"), ("ko", "{}번째 시험입니다.")],
)
def test_scripts_without_spaces_are_kept(tmp_path, target, text):
    rows = [(f"This one is the test with the number {n}.", text.format(n)) for n in range(100)]
    counts, _ = prepare(tmp_path, rows, target=target)
    assert counts["kept"] == 100
