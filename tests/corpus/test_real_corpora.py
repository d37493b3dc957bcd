import re

import pytest

from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared_rows import read_rows
from pipeline.errors import UserError
from tests.support.corpora import pairs
from tests.support.preparing import prepare

NTREX = {"de": "deu", "fa": "fas", "hi": "hin", "zh": "zho-CN"}


def ntrex(real_data, target):
    names = "newstest2019-src.eng.txt", f"newstest2019-ref.{NTREX[target]}.txt"
    return pairs(*(real_data / "ntrex" / name for name in names), target=target)


@pytest.mark.parametrize(
    ("name", "target", "count"),
    [
        ("tmx/tico19.en-fr.tmx.gz", "fr", 3071),
        ("xliff/de.xliff", "de", 258),
        ("xliff/kab.xliff", "kab", 258),
    ],
)
def test_every_pair_is_read(real_data, name, target, count):
    assert len([pair for pair in pairs(real_data / name, target=target) if all(pair)]) == count


def test_a_memory_without_a_target_side(real_data):
    with pytest.raises(UserError, match=r"no fr text. Languages found: en"):
        pairs(real_data / "tmx/tico19.no-target.tmx.gz", target="fr")


def test_the_compliance_kit(real_data):
    imported = pairs(real_data / "tmx/ImportTest2A.tmx", target="fr")
    assert (
        "Some text with a part highlighted.",
        "Du texte avec une portion délimitée.",
    ) in imported
    assert len(pairs(real_data / "tmx/ImportTest1C.tmx", source="en-GB", target="ja")) == 3


def test_russian_plurals(real_data):
    assert ("flagged", "отмечено") in pairs(real_data / "po/ru.po", target="ru")


@pytest.mark.parametrize("target", NTREX)
def test_cleaning_keeps_professional_translations(real_data, tmp_path, target):
    counts, corpus = prepare(tmp_path, ntrex(real_data, target), target=target)
    assert counts["read"] == 1997
    assert counts["kept"] >= 0.97 * 1997
    assert corpus.manifest["warnings"] == []


@pytest.mark.parametrize("target", NTREX)
def test_a_slip_in_real_text_is_located(real_data, tmp_path, target):
    sources, targets = zip(*ntrex(real_data, target), strict=True)
    slipped = zip(sources[:1000] + sources[1001:], targets, strict=False)
    _, corpus = prepare(tmp_path, slipped, target=target)
    (warning,) = corpus.manifest["warnings"]
    assert int(re.search(r"pair (\d+)", warning)[1]) == pytest.approx(1001, abs=10)


@pytest.mark.parametrize("target", ["es", "zh"])
def test_no_tatoeba_test_source_is_in_training(real_data, tmp_path, target):
    rows = pairs(real_data / f"tatoeba/en-{target}.tsv.gz", target=target)
    _, corpus = prepare(tmp_path, rows, target=target)
    trained = set(loose_keys(source for source, _ in read_rows(corpus.folder / "train.tsv")))
    assert not trained & set(loose_keys(corpus.held_out("test").sources))
    assert corpus.manifest["warnings"] == []
