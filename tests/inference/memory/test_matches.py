import pytest

from pipeline.corpus.encoding import sentence_pairs
from pipeline.corpus.prepared import TrainingCorpus
from pipeline.corpus.prepared_manifests import Part
from pipeline.corpus.training_index import index_of
from pipeline.evaluation.calibration import min_similarity_to_repair
from pipeline.inference.memory.index import FileIndex
from pipeline.inference.memory.matches import find_changes
from pipeline.inference.memory.patching import propose_repairs
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import Segment
from tests.support.corpora import write


def test_a_patched_in_tag_brings_no_space_with_it():
    draft = STANDARD.recognise(Segment.plain("Setzt eine <b>neue</b> Reihe ein"))
    (found,) = propose_repairs("Fügt eine neue Zeile ein", [draft.text], [], {})
    assert draft.with_text(found).write().startswith("Fügt eine <b>neue</b> ")


def corpus_of(folder, rows):
    write(folder / "train.tsv", "".join(f"{source}\t{target}\n" for source, target in rows))
    return TrainingCorpus(folder, "en", "de", 0, [Part(len(rows), 1.0, False)])


def test_stages_share_an_index_only_while_the_text_is_the_same(tmp_path, monkeypatch):
    shared, words = tmp_path / "indexes", ["a", "dog"]
    index_of(corpus_of(tmp_path, [("A dog.", "Ein Hund.")]), shared)
    (changed,) = index_of(corpus_of(tmp_path, [("A dog.", "Ein Rüde.")]), shared).with_words(words)
    monkeypatch.delattr(FileIndex, "build")
    (again,) = index_of(corpus_of(tmp_path, [("A dog.", "Ein Hund.")]), shared).with_words(words)
    assert (changed.target, again.target) == ("Ein Rüde.", "Ein Hund.")


def test_paragraphs_are_also_trained_on_as_sentences_where_they_are_common(tmp_path, monkeypatch):
    paragraph = "A dog runs. The cat sleeps.", "Ein Hund rennt. Die Katze schläft."
    monkeypatch.setattr(sentence_pairs, "MIN_PAIRS", 10)
    assert not sentence_pairs.has_many_paragraphs(
        corpus_of(tmp_path, [paragraph, *[("A", "B")] * 9])
    )
    corpus = corpus_of(tmp_path, [paragraph, *[("A", "B")] * 4] * 2)
    assert sentence_pairs.has_many_paragraphs(corpus)
    assert list(sentence_pairs.sentence_pairs(corpus))[:2] == [
        ("A dog runs.", "Ein Hund rennt."),
        ("The cat sleeps.", "Die Katze schläft."),
    ]


@pytest.mark.parametrize(
    ("gains", "times", "least"),
    [((1, 1, 1), 20, 0), ((-1, 1, 1), 20, 0.7), ((-1, -1, -1), 20, 0.85), ((-1, -1, -1), 2, 0)],
)
def test_matches_are_left_alone_where_validation_shows_harm(gains, times, least):
    assert min_similarity_to_repair([*zip((0.6, 0.8, 0.9), gains, strict=True)] * times) == least


def test_a_control_character_in_the_models_answer_does_no_harm():
    changes = find_changes("a dog", "a cat")
    answers = {"dog": "Hund \x1c", "cat": "Katze"}
    assert "ein Katze" in propose_repairs("ein Hund", ["ein Katze"], changes, answers)
