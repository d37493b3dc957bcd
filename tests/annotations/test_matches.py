import pytest

from pipeline.annotations.inline import Inline
from pipeline.annotations.matches import Match
from pipeline.corpus import near_matches
from pipeline.corpus.prepared import Part, TrainingCorpus
from pipeline.corpus.sample import generate_pairs
from pipeline.corpus.training_index import index_of
from pipeline.evaluation.calibration import least_worth_repairing
from pipeline.memory.index import Index
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import Segment
from pipeline.translation.confidence import Signs, expected_chrf, fit_weights
from pipeline.translation.patching import repairs
from pipeline.vocabulary.tokenizer import Tokenizer
from tests.support.corpora import write

MATCH = Match("Open 3 files, please.", "Bitte öffnen Sie 3 Dateien (alle) im Ordner.", 0.7)


def test_a_request_shows_its_match_as_training_did():
    source, target = "Close <b>4 files</b> %s.", "Bitte <b>4 Dateien</b> %s schließen."
    lines = [side for pair in generate_pairs(200) for side in pair]
    inline = Inline(tokenizer := Tokenizer.train(lines, 600, for_matches=True))
    sides = tokenizer.encode_marked(inline.show_pair(source, target, 0, MATCH))
    hint = sides[0][sides[0].index(tokenizer.markers.match[2]) + 1 :]
    assert tokenizer.decode(hint) == MATCH.target
    request = STANDARD.recognise(Segment.plain(source))
    shown = inline.show(request.text, inline.find_slots(request.text), match=MATCH)
    assert tokenizer.encode_marked([shown.parts]) == sides[:1]
    assert request.with_text(inline.read(sides[1], shown)).write() == target


def test_a_patched_in_tag_brings_no_space_with_it():
    draft = STANDARD.recognise(Segment.plain("Setzt eine <b>neue</b> Reihe ein"))
    (found,) = repairs("Fügt eine neue Zeile ein", [draft.text], [], {})
    assert draft.with_text(found).write().startswith("Fügt eine <b>neue</b> ")


def corpus_of(folder, rows):
    write(folder / "train.tsv", "".join(f"{source}\t{target}\n" for source, target in rows))
    return TrainingCorpus(folder, "en", "de", 0, [Part(len(rows), 1.0, False)])


def test_stages_share_an_index_only_while_the_text_is_the_same(tmp_path, monkeypatch):
    shared, words = tmp_path / "indexes", ["a", "dog"]
    index_of(corpus_of(tmp_path, [("A dog.", "Ein Hund.")]), shared)
    (changed,) = index_of(corpus_of(tmp_path, [("A dog.", "Ein Rüde.")]), shared).with_words(words)
    monkeypatch.delattr(Index, "replace_file")
    (again,) = index_of(corpus_of(tmp_path, [("A dog.", "Ein Hund.")]), shared).with_words(words)
    assert (changed.texts[1], again.texts[1]) == ("Ein Rüde.", "Ein Hund.")


def test_a_pair_never_finds_itself_its_twin_or_its_own_sentence(tmp_path):
    rows = [
        ("The big dog sees the cat.", "Eins."),
        ("the big dog sees the cat", "Zwei."),
        (
            "A very old king sleeps in his bed. Yes it is.",
            "Ein sehr alter König schläft im Bett. Ja so ist es.",
        ),
        ("The small dog sees the cat.", "Drei."),
    ]
    found = {
        t: m.target for _, t, m in near_matches.NearMatches(corpus_of(tmp_path, rows)).lessons()
    }
    assert found.pop("Drei.") in ("Eins.", "Zwei.") and found == {
        "Eins.": "Drei.",
        "Zwei.": "Drei.",
    }


def test_repair_is_taught_only_where_matches_are_common(tmp_path, monkeypatch):
    alike = [(f"Click the button a{n} now", f"Klick a{n}") for n in range(50)]
    unlike = [(f"a{n} b{n} c{n} now", f"Klick a{n}") for n in range(50)]
    assert not near_matches.worth_teaching([corpus_of(tmp_path, alike)])
    monkeypatch.setattr(near_matches, "MIN_PAIRS", 50)
    assert near_matches.worth_teaching([corpus_of(tmp_path, alike)])
    assert not near_matches.worth_teaching([corpus_of(tmp_path, unlike)])


def test_confidence_follows_what_validation_shows():
    signs = [Signs(1.0, n / 500, 0.5) for n in range(500)]
    weights = fit_weights(signs, [20 + 30 * one.likelihood for one in signs])
    assert expected_chrf(signs[250], weights) == pytest.approx(0.35, abs=0.01)
    assert expected_chrf(Signs(exact=1.0), weights) == 1


@pytest.mark.parametrize(
    ("gains", "times", "least"),
    [((1, 1, 1), 20, 0), ((-1, 1, 1), 20, 0.7), ((-1, -1, -1), 20, 0.85), ((-1, -1, -1), 2, 0)],
)
def test_matches_are_left_alone_where_validation_shows_harm(gains, times, least):
    assert least_worth_repairing([*zip((0.6, 0.8, 0.9), gains, strict=True)] * times) == least
