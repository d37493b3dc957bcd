import pytest

from pipeline.text.sentences import split_sentences, split_to_fit


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. J. Smith paid 3.50 e.g. in cash.", "Did he?", '"Yes!"', "Fine."],
        ["Er kam am 3. Mai an.", "Siehe https://example.org/a.B?c."],
        ["你好。", "再见！"],
    ],
)
def test_sentence_splitting(sentences):
    assert list(split_sentences(" ".join(sentences))) == sentences


@pytest.mark.parametrize(
    "text", ["one two, three four five; six " * 9, "长" * 200, "x" * 99 + " y"]
)
def test_fitting_loses_no_text(text):
    pieces = list(split_to_fit(text, lambda piece: len(piece) <= 20))
    assert max(map(len, pieces)) <= 20
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
