import json
import random
from itertools import islice

import pytest

from pipeline.corpus.sample import generate_pairs
from pipeline.evaluation.significance import paired_bootstrap, verdict
from tests.support.corpora import write
from tests.support.projects import run

REFERENCE = [pair.target for pair in islice(generate_pairs(200), 200)]


def damaged(share, seed):
    chance = random.Random(seed).random
    return [" ".join(w if chance() > share else "x" for w in line.split()) for line in REFERENCE]


def test_the_figures_are_those_of_sacrebleus_own_command(tmp_path):
    texts = {"ref": REFERENCE, "a": damaged(0.2, 1), "b": damaged(0.18, 2)}
    reference, *systems = (write(tmp_path / n, "\n".join(t) + "\n") for n, t in texts.items())
    printed = run("sacrebleu", reference, "-i", *systems, "--paired-bs", "-f", "json").stdout
    theirs = json.loads(printed)[1]["BLEU"]
    ours = paired_bootstrap(texts["a"], texts["b"], [REFERENCE], "de")[0]
    assert (ours.p_value, ours.margins[1]) == pytest.approx((theirs["p_value"], theirs["ci"]))


@pytest.mark.parametrize(
    ("second", "sentences", "words"),
    [
        (damaged(0.05, 2), 200, "real: B is better"),
        (damaged(0.5, 2), 200, "real: A is better"),
        (damaged(0.2, 2), 200, "No real difference"),
        (damaged(0.2, 1), 200, "No real difference"),
        (REFERENCE, 5, "too few"),
    ],
)
def test_the_verdict(second, sentences, words):
    first, second, wanted = (lines[:sentences] for lines in (damaged(0.2, 1), second, REFERENCE))
    assert words in verdict(paired_bootstrap(first, second, [wanted], "de"), "AB", sentences)
