"""The check is shown translations that we choose, in place of the model's own."""

import json
import logging
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pipeline import Translator, UserError
from pipeline.inference.checking import by_lexicon
from pipeline.inference.checking.findings import repeated_phrases
from pipeline.inference.engines.search import Hypothesis
from pipeline.inference.loading import open_model
from pipeline.text.segment import Segment
from pipeline.text.words import comparable_words
from tests.support.corpora import write

STORED = Path(__file__).parents[2] / "stored"
EXPORT = STORED / "v6/export"
SOURCE = "The old dog sees the cat."
RIGHT = "Der alte Hund sieht die Katze."


@pytest.fixture(scope="module")
def model():
    return open_model(EXPORT, "cpu")


def answered_with(model, source, *answers):
    def search(sources, beam, wanted):
        best, *others = (
            Hypothesis(ids, -0.1 * len(ids), len(ids)) for ids in model.tokenizer.encode(answers)
        )
        return [best._replace(others=tuple(others[: wanted - 1])) for _ in sources]

    (translation,) = Translator(model).translate_segments([Segment.plain(source)], search=search)
    return translation


def test_a_right_translation_passes(model):
    provenance = answered_with(model, SOURCE, RIGHT).provenance
    assert (provenance.flags, provenance.needs_review) == ((), False)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("Der Hund sieht die Katze.", "may leave out “old”"),
        ("Der alte Hund sieht die Lampe.", "may leave out “cat”"),
        ("Der alte Hund sieht heute die Katze.", "has nothing for “heute”"),
        ("Der alte Hund sieht die Katze die Katze.", "repeats “die katze”"),
        ("Der alte Hund sees die Katze.", "leaves “sees” untranslated"),
    ],
)
def test_a_fault_is_flagged_named_and_lowers_the_confidence(model, answer, reason):
    provenance = answered_with(model, SOURCE, answer).provenance
    assert provenance.flags == ("meaning",) and provenance.needs_review
    assert reason in " ".join(provenance.reasons)
    assert provenance.confidence < answered_with(model, SOURCE, RIGHT).provenance.confidence


def test_the_quick_test_agrees_with_the_whole_comparison(model):
    generator = random.Random(0)
    source = comparable_words(SOURCE)
    words = [*comparable_words(RIGHT), "frau", "nicht", "7", "xyzzy"]
    verdicts = set()
    for _ in range(300):
        target = generator.sample(words, generator.randint(4, len(words)))
        findings, _ = by_lexicon.compare(source, target, model.lexicon)
        verdict = by_lexicon.loses_or_invents(source, target, model.lexicon)
        assert verdict == bool(findings.lost or findings.invented)
        verdicts.add(verdict)
    assert verdicts == {True, False}


def test_a_word_that_comes_twice_must_leave_two_traces(model):
    translation = answered_with(model, "The old dog sees the old cat.", RIGHT)
    assert "“old”" in " ".join(translation.provenance.reasons)


def test_a_hypothesis_that_passes_is_preferred(model):
    faulty = "Der Hund sieht die Katze.", "Der alte Hund sieht die Lampe."
    assert answered_with(model, SOURCE, *faulty, RIGHT).text == RIGHT
    assert answered_with(model, SOURCE, *faulty).text == faulty[0]


def test_a_word_that_the_model_has_not_seen_is_named_as_it_is_written(model):
    (answer,) = Translator(model).explain(["The dog sees the Queen's cat."])
    assert "unfamiliar" in answer["flags"] and answer["review"]
    assert "hardly seen “Queen's”" in " ".join(answer["doubts"][0]["reasons"])


def test_the_model_reads_contractions_spelled_out_and_the_reviewer_as_typed(model, tmp_path):
    typed = "The dog doesn't see the cat."
    short, long = Translator(model).explain([typed, "The dog does not see the cat."])
    assert (short["translation"], short["flags"]) == (long["translation"], long["flags"])
    assert short["doubts"][0]["source"] == typed
    memory = write(tmp_path / "m.tsv", f"{typed}\tDer Köter sieht keine Katze.\n")
    assert Translator(model, memory=memory).translate([typed, typed[:-1]]) == [
        "Der Köter sieht keine Katze.",
        "Der Köter sieht keine Katze",
    ]


def test_a_copied_name_is_not_unfamiliar(model):
    translation = answered_with(model, "The dog sees Okonkwo.", "Der Hund sieht Okonkwo.")
    assert "unfamiliar" not in translation.flags


def test_a_text_is_as_doubtful_as_its_worst_sentence(model):
    gibberish = "Quantum flux perturbs yield."
    whole, worst = Translator(model).explain([f"{SOURCE} {gibberish} {SOURCE}", gibberish])
    assert whole["confidence"] == pytest.approx(worst["confidence"], abs=0.02)
    assert whole["confidence"] < 0.5
    assert [doubt["source"] for doubt in whole["doubts"]] == [gibberish]


def test_a_translators_own_words_are_trusted_also_in_a_repair(model, tmp_path):
    memory = write(tmp_path / "m.tsv", f"{SOURCE}\tDer alte Köter sieht die Katze.\n")
    exact, near = Translator(model, memory=memory, repairs_from=0).explain(
        [SOURCE, "The old dog sees the woman."]
    )
    assert (exact["review"], exact["flags"]) == (False, [])
    assert (near["translation"], near["flags"]) == ("Der alte Köter sieht die Frau.", [])


def test_the_error_rate_moves_the_line_and_a_weak_model_says_so(model):
    weak = model.with_info(replace(model.info, review_lines=[[0.3, 0.5]]))
    (strict,) = Translator(weak).explain([SOURCE])
    assert "too weak for any translation to pass at an error rate of 10%" in str(strict["doubts"])
    assert not Translator(weak, error_rate=0.3).explain([SOURCE])[0]["review"]
    with pytest.raises(UserError, match="from 0 to 1"):
        Translator(model, error_rate=10)


def test_beside_a_memory_the_line_is_that_of_new_text(model, tmp_path):
    weak = model.with_info(replace(model.info, review_lines_with_memory=[[0.3, 0.5]]))
    memory = write(tmp_path / "m.tsv", "Yes\tJa\n")
    exact, new = Translator(weak, memory=memory).explain(["Yes", SOURCE])
    assert (exact["review"], new["review"]) == (False, True)
    assert not Translator(weak).explain([SOURCE])[0]["review"]


@pytest.mark.parametrize("kind", ["model", "export"])
def test_a_model_without_a_lexicon_is_checked_by_removing_words_and_passes_nothing(kind):
    old = open_model(STORED / "v3" / kind, "cpu")
    right = answered_with(old, SOURCE, RIGHT).provenance
    assert right.flags == () and "never measured" in right.reasons[0]
    short = answered_with(old, SOURCE, "Der Hund sieht die Katze.").provenance
    assert "meaning" in short.flags and "“old”" in " ".join(short.reasons)


def test_warnings_of_common_flags_stop_after_ten(model, caplog):
    caplog.set_level(logging.WARNING)
    Translator(model).translate(["The dog never sees the cat."] * 30)
    assert caplog.text.count("“never”") >= 10 and len(caplog.records) == 11
    assert "--json" in caplog.messages[-1]


@pytest.mark.parametrize(
    ("source", "translation", "repeats"),
    [
        ("per year", "pro jahr pro jahr", ("pro jahr",)),
        ("the women who see", "die frauen die die sehen", ()),
        ("no", "die die die", ("die",)),
        ("never never again", "niemals niemals wieder", ()),
        ("1 and 1", "1 1 1", ()),
    ],
)
def test_repeats(source, translation, repeats):
    assert repeated_phrases(source.split(), translation.split()) == repeats


def test_a_lexicon_holds_no_text_and_a_damaged_or_newer_one_is_refused(tmp_path):
    export = shutil.copytree(EXPORT, tmp_path / "export")
    with np.load(export / "lexicon.npz") as file:
        arrays = dict(file)
    assert all(array.dtype.kind in "iuf" for array in arrays.values())
    assert json.loads((export / "nmtflow.json").read_text())["format_version"] == 5
    np.savez(export / "lexicon.npz", **arrays | {"format_version": np.array(2)})
    with pytest.raises(UserError, match="newer nmtflow"):
        Translator(export)
    (export / "lexicon.npz").write_bytes((EXPORT / "lexicon.npz").read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        Translator(export)
