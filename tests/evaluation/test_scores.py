import pytest
import sacrebleu

from pipeline.errors import UserError
from pipeline.evaluation.scores import score


def test_equals_sacrebleu():
    hypotheses = ["Der Hund sieht die Katze.", "Ein Mann geht heute nach Hause."]
    references = [["Der Hund sieht eine Katze.", "Ein Mann geht heute heim."]]
    scores = score(hypotheses, references, "de")
    assert scores.bleu == round(sacrebleu.corpus_bleu(hypotheses, references).score, 2)
    assert scores.chrf == round(sacrebleu.corpus_chrf(hypotheses, references).score, 2)


@pytest.mark.parametrize(
    ("target", "tokenizer"),
    [("de", "13a"), ("zh", "zh"), ("zho-TW", "zh"), ("cmn", "zh"), ("ja", "char"), ("th", "char")],
)
def test_the_tokenizer_follows_the_target(target, tokenizer):
    assert f"tok:{tokenizer}|" in score(["a"], [["a"]], target).signature


def test_tokenized_text_is_scored_as_it_is():
    hypotheses, references = ["it &apos;s a big red dog ."], [["it &apos;s a big red cat ."]]
    scores = score(hypotheses, references, "en", tokenized=True)
    expected = sacrebleu.corpus_bleu(hypotheses, references, tokenize="none", force=True).score
    assert scores.bleu == round(expected, 2) != score(hypotheses, references, "en").bleu
    assert "tok:none|" in scores.signature


@pytest.mark.parametrize("references", [[["a"]], [["a"], ["b"]], ["ab"], []])
def test_references_that_do_not_line_up_are_refused(references):
    with pytest.raises(UserError):
        score(["a", "b"], references, "de")
