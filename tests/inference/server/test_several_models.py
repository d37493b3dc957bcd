from pathlib import Path

import pytest

from pipeline import Translator, UserError
from pipeline.inference.server.access import Access
from pipeline.inference.server.catalog import Catalog
from pipeline.text.directions import Direction
from tests.support.corpora import three_languages, write
from tests.support.serving import in_process

OLD_EXPORT = str(Path(__file__).parents[2] / "stored/v3/export")
ENGLISH, GERMAN, DUTCH = three_languages(1, seed=7)[0]


@pytest.fixture
def models(multilingual):
    return [OLD_EXPORT, str(multilingual / "artifacts/model")]


def serve(models, **options):
    return in_process(models, Access(reviewer_key="key"), **options)


def ask(client, text, source, target, route="/translate", **more):
    fields = {"q": text, "source": source, "target": target, "api_key": "key"}
    return client.post(route, json=fields | more).json()


def test_every_direction_is_listed_and_a_missing_one_goes_through_english(models):
    client = serve(models)
    listed = {row["code"]: row["targets"] for row in client.get("/languages").json()}
    assert listed == {"en": ["de", "nl"], "de": ["en", "nl"], "nl": ["en", "de"]}
    halfway = Translator(models[1], source="nl").translate([DUTCH])
    through = ask(client, DUTCH, "nl", "de")
    assert [through["translatedText"]] == Translator(OLD_EXPORT).translate(halfway)
    assert through["confidence"] <= ask(client, DUTCH, "nl", "en")["confidence"]
    assert (
        "<b>"
        in ask(client, f"<b>{GERMAN}</b> {GERMAN}", "de", "nl", format="html")["translatedText"]
    )
    assert "en to de, de to en, en to nl" in ask(client, "x", "en", "fr")["error"]
    assert "Dutch to German" in client.get("/").text


def test_auto_detects_each_text(models):
    texts = ["The dog sees the woman.", "Der Hund sieht die Frau.", "De hond ziet de vrouw niet."]
    found = ask(client := serve(models), texts, "auto", "nl")
    assert [told["language"] for told in found["detectedLanguage"]] == ["en", "de", "nl"]
    expected = [
        ask(client, texts[n], side, "nl")["translatedText"] for n, side in enumerate(["en", "de"])
    ]
    assert found["translatedText"] == [*expected, texts[2]]
    as_html = ask(client, f"<p>{texts[2]}</p>", "auto", "nl", format="html")
    assert as_html["translatedText"] == f"<p>{texts[2]}</p>"
    assert ask(client, texts[2], "", "", "/detect")[0]["language"] == "nl"


def test_a_memory_serves_the_directions_that_it_holds(models, tmp_path):
    client = serve(models, memories=[write(tmp_path / "m.tsv", "en\tnl\nGood day.\tGoedendag.\n")])
    assert ask(client, "Goedendag.", "nl", "en")["translatedText"] == "Good day."
    assert ask(client, "Good day.", "en", "de")["origin"] == "model"
    assert ask(client, "Hello.", "en", "nl", "/suggest", s="Hoi.") == {"success": True}
    assert ask(client, "Hoi.", "nl", "en")["translatedText"] == "Hello."
    assert "no memory" in ask(client, "Hello.", "en", "de", "/suggest", s="Hallo.")["error"]
    with pytest.raises(UserError, match="does not say which languages"):
        serve(models, memories=[write(tmp_path / "m.tsv", "Good day.\tGoedendag.\n")])


def test_a_language_that_the_identifier_lacks_is_never_guessed():
    catalog = Catalog([Direction("hch", "es"), Direction("en", "es")])
    with pytest.raises(Exception, match="hch cannot be detected"):
        catalog.detect("Ke pe titewa?", catalog.find("auto", "es"))
