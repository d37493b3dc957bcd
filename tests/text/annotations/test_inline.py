import pytest

from pipeline.corpus.encoding.augmentation import Augmenter
from pipeline.corpus.prepared import TrainingCorpus
from pipeline.corpus.prepared_rows import read_codes
from pipeline.corpus.preparing.cleaning import Cleaning
from pipeline.corpus.preparing.preparation import prepare_corpus
from pipeline.corpus.preparing.request import PreparationRequest, TrainingText
from pipeline.corpus.sample import generate_pairs
from pipeline.text.annotations.inline import InlineMarkup
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import Segment
from pipeline.text.tokenizers.tokenizer import Tokenizer
from tests.support.corpora import pairs, tmx, write

PAIRS = list(generate_pairs(1500))
LAST_BYTE_ID = 258  # three special pieces and the 256 bytes come first, and markers are bytes


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.train([side for pair in PAIRS for side in pair], 600)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            "The <b>good <i>dog</i></b> sees <b>%s</b>.",
            "<b>%s</b> sieht der <b>gute <i>Hund</i></b>.",
        ),
        ("Okonkwo has 1.5 (A7) and 7.", "(A7) und 7 hat Okonkwo 1,5."),
    ],
)
def test_a_request_reads_what_a_training_pair_shows(tokenizer, source, target):
    inline = InlineMarkup(tokenizer)
    segment = STANDARD.recognise(Segment.plain(source))
    shown = inline.show(segment.text, inline.find_slots(segment.text))
    (request_ids,) = tokenizer.encode_marked([shown.parts])
    source_ids, target_ids = tokenizer.encode_marked(inline.show_pair(source, target, 0))
    assert source_ids == request_ids
    spelled_by_model = tokenizer.decode([token for token in target_ids if token > LAST_BYTE_ID])
    assert not any(character.isdigit() for character in spelled_by_model)
    assert segment.with_text(inline.read(target_ids, shown)).write() == target


def test_a_pair_of_nothing_but_an_empty_tag_is_shown_as_empty(tokenizer):
    inline = InlineMarkup(tokenizer)
    assert inline.show_pair("<b></b>", "<b></b>", 0) == inline.show_pair("", "", 0)


def test_made_up_tags_hold_words_that_translate_each_other(tokenizer):
    originals = PAIRS * 4
    sources = [source for source, _ in originals]
    targets = [target for _, target in originals]
    Augmenter(PAIRS, tokenizer, "en", "de").augment(sources, targets)
    augmented = list(zip(sources, targets, strict=True))

    tagged_targets = [target for source, target in augmented if ">teacher</" in source]
    assert len(tagged_targets) >= 3
    assert all(">Lehrer</" in target for target in tagged_targets)
    changed = [new for new, old in zip(augmented, originals, strict=True) if new != old]
    assert 0.2 < len(changed) / len(originals) < 0.35


def tmx_tag(name, number, text):
    return f'<bpt i="{number}">&lt;{name}></bpt>{text}<ept i="{number}"/>'


def test_a_memorys_codes_reach_training_and_leave_its_text_plain(tmp_path):
    unit = {
        "en": f"{tmx_tag('b', 1, 'red')} {tmx_tag('a', 2, 'door')}",
        "de": f"{tmx_tag('a', 1, 'Tür')} <hi>in</hi> {tmx_tag('b', 2, 'Rot')}",
    }
    records = [*PAIRS[:2], *pairs(write(tmp_path / "a.tmx", tmx(unit))), PAIRS[2]]
    request = PreparationRequest(
        "en", "de", [TrainingText("a", records)], {"test": {"t": [("a", "b")]}}, {}, Cleaning()
    )
    prepare_corpus([request], tmp_path)
    (corpus,) = TrainingCorpus.all_directions(tmp_path)
    assert list(corpus.rows())[2] == ["red door", "Tür in Rot"]
    coded = ["<1>red</1> <2>door</2>", "<2>Tür</2> in <1>Rot</1>"]
    assert list(corpus.rows(coded=True))[1:] == [list(PAIRS[1]), coded, list(PAIRS[2])]
    assert list(read_codes(tmp_path, "test")) == []
