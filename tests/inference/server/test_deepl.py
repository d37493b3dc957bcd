"""DeepL's own package against a real server, and the requests that other clients make."""

import io
import json
import signal
from dataclasses import replace
from pathlib import Path
from shutil import copytree

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Dictionary

from pipeline import Translator, UserError
from pipeline.inference.manifest import ModelInfo
from pipeline.inference.server import client_glossaries
from pipeline.inference.server.access import Access
from pipeline.text.annotations.glossary import Glossary
from pipeline.text.directions import Direction
from tests.support.serving import in_process, serving

KEY = "secret"
SENTENCE = "The dog sees the cat."
LANGUAGES = {"source_lang": "EN", "target_lang": "DE"}
GLOSSARY = {"name": "pets", **LANGUAGES, "entries": "dog\tKöter", "entries_format": "tsv"}


@pytest.fixture(scope="module")
def export(finished):
    return finished / "artifacts/export"


@pytest.fixture(scope="module")
def url(export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deepl")
    (folder / "terms.tsv").write_text("king\tRegent\n")
    options = "--model", export, "--glossary", "terms.tsv"
    with serving(folder, *options, cwd=folder, env={"NMTFLOW_API_KEY": KEY}) as client:
        yield str(client.base_url)
    assert "Traceback" not in (folder / "server.log").read_text()


@pytest.fixture
def client(url):
    return deepl.DeepLClient(KEY, server_url=url)


@pytest.fixture(scope="module")
def offline(export):
    translator = Translator(export, log_flags=False).with_more_terms({"king": "Regent"})
    return lambda text, **terms: translator.with_more_terms(terms).translate([text])[0]


def test_text_languages_and_usage(client, offline):
    used_before = client.get_usage().character.count
    texts = [SENTENCE, "The king sees 3 dogs.\n\nThe cat sleeps."]
    results = client.translate_text(texts, target_lang="DE", formality="prefer_more")
    assert [result.text for result in results] == [offline(text) for text in texts]
    assert "Regent" in results[1].text
    assert (results[0].detected_source_lang, results[0].billed_characters) == ("EN", len(SENTENCE))
    usage = client.get_usage()
    assert usage.character.count - used_before == len("".join(texts))
    assert not usage.any_limit_reached
    assert [language.code for language in client.get_source_languages()] == ["EN"]
    assert [(one.code, one.name) for one in client.get_target_languages()] == [("DE", "German")]


def test_tags(client, offline):
    def translate(text, **options):
        return client.translate_text(text, **LANGUAGES, **options).text

    tagged = "The <b>dog</b> sees the cat."
    assert translate(tagged, tag_handling="xml") == offline(tagged)
    page = f'<p>{tagged}</p><p translate="no">A king &amp; I</p>'
    assert translate(page, tag_handling="html") == page.replace(tagged, offline(tagged))
    # Weblate sends each placeholder like this, and looks for the same letters afterwards.
    kept = translate('The dog sees <x id="13"></x>.', tag_handling="xml", ignore_tags=["x"])
    assert kept == offline("The dog sees {a}.").replace("{a}", '<x id="13"></x>')
    with pytest.raises(deepl.DeepLException, match=r"Tag handling parsing failed\. <b> is never"):
        translate("The <b>dog", tag_handling="xml")


def test_split_sentences(client, offline):
    def translate(text, split, **options):
        return client.translate_text(text, **LANGUAGES, split_sentences=split, **options).text

    wrapped = "The dog sees\nthe cat."
    assert translate(wrapped, "1") == offline(wrapped) != offline(SENTENCE)
    assert translate(wrapped, "nonewlines") == offline(SENTENCE)
    document = "<doc>\n  <p>{}</p>\n</doc>"
    unwrapped = translate(document.format(wrapped), "nonewlines", tag_handling="xml")
    assert unwrapped == document.format(offline(SENTENCE))


def test_without_splitting_two_sentences_reach_the_model_as_one(export):
    client = in_process([export])
    fields = {"text": ["Zebras xylophone. Quartz jukebox."], **LANGUAGES}

    def doubted(split):
        answer = client.post("/v2/translate", json=fields | {"split_sentences": split}).json()
        assert answer["translations"][0]["review"]
        return [doubt["source"] for doubt in answer["translations"][0]["doubts"]]

    assert doubted("0") == fields["text"]
    assert doubted("1") == ["Zebras xylophone.", "Quartz jukebox."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formality": "more"}, "'formality' is not supported"),
        ({"context": "Pets"}, "'context' is not supported"),
        ({"custom_instructions": ["Be brief"]}, "'custom_instructions' is not supported"),
        ({"model_type": "quality_optimized"}, "'model_type' is not supported"),
        ({"ignore_tags": ["x"], "tag_handling": "html"}, "needs tag_handling=xml"),
        ({"outline_detection": False, "tag_handling": "html"}, "only for XML"),
        ({"target_lang": "FR"}, "must be one of en to de"),
        ({"glossary": "gone"}, "no glossary with that id"),
    ],
)
def test_what_cannot_be_honoured_is_an_error_of_deepls_own_kind(client, options, cause):
    with pytest.raises(deepl.DeepLException, match=cause):
        client.translate_text(SENTENCE, **LANGUAGES | options)


def test_every_route_needs_the_key(url, export):
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=url).translate_text(SENTENCE, **LANGUAGES)
    client = in_process([export], Access(api_key=KEY))
    routes = [route for route in client.app.routes if route.path.startswith(("/v2/", "/v3/"))]
    assert len(routes) > 20
    for route in routes:
        for method in route.methods:
            assert client.request(method, route.path).status_code == 403, (method, route.path)
    form = {"text": [SENTENCE, SENTENCE], "auth_key": KEY, **LANGUAGES}
    assert len(client.post("/v2/translate", data=form).json()["translations"]) == 2
    too_long = client.post("/v2/translate", data=form | {"text": "a" * 50_001})
    assert too_long.status_code == 413 and "message" in too_long.json()


def test_a_document(client, offline):
    def translate(name, content, **options):
        output = io.BytesIO()
        client.translate_document(content, output, filename=name, target_lang="DE", **options)
        return output.getvalue().decode()

    subtitles = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"
    assert translate("a.srt", subtitles.format(SENTENCE)) == subtitles.format(offline(SENTENCE))
    glossary = client.create_glossary("pets", "EN", "DE", {"dog": "Köter"})
    with_terms = translate("a.txt", SENTENCE, source_lang="EN", glossary=glossary)
    assert with_terms == offline(SENTENCE, dog="Köter")
    with pytest.raises(deepl.DeepLException, match="Invalid file type"):
        translate("a.pdf", "%PDF")
    with pytest.raises(deepl.DeepLException, match="cannot convert"):
        translate("a.txt", SENTENCE, output_format="docx")
    with pytest.raises(deepl.DocumentTranslationException, match=r"a\.docx"):
        translate("a.docx", "no archive")
    handle = client.translate_document_upload(SENTENCE, filename="a.txt", **LANGUAGES)
    with pytest.raises(deepl.DeepLException, match="Not found"):
        client.translate_document_download(deepl.DocumentHandle(handle.document_id, "guess"))


def test_a_document_under_way_does_not_keep_the_server_from_stopping(export, tmp_path):
    with serving(tmp_path, "--model", export, "--beam=64") as client:
        lines = "".join(f"The dog sees {number} cats.\n" for number in range(8000))
        files = {"file": ("long.txt", lines[:199_000])}
        handle = client.post("/v2/document", data=LANGUAGES, files=files).json()
        early = client.post(f"/v2/document/{handle['document_id']}/result", json=handle)
        assert early.status_code == 503
        client.server.send_signal(signal.SIGINT)
        client.server.wait(30)
    assert "Traceback" not in (tmp_path / "server.log").read_text()


def test_no_value_of_any_field_breaks_the_server(export, tmp_path):
    client = in_process([export], glossaries=tmp_path)
    glossary_id = client.post("/v2/glossaries", json=GLOSSARY).json()["glossary_id"]
    text = {"text": ["<a>dog</a>"], **LANGUAGES, "tag_handling": "xml", "glossary_id": glossary_id}
    text |= {"ignore_tags": ["x"], "split_sentences": "0", "formality": "default"}
    requests = [
        ("POST", "/v2/translate", text),
        ("POST", "/v2/glossaries", GLOSSARY),
        ("PATCH", f"/v3/glossaries/{glossary_id}", {"name": "a", "dictionaries": [GLOSSARY]}),
        ("POST", "/v2/document/a", {"document_key": "a"}),
        ("POST", "/v2/languages", {"type": "source"}),
    ]
    for method, path, fields in requests:
        for name in fields:
            for value in (
                None,
                7,
                True,
                "",
                "\ud800",
                "x-" * 99,
                [],
                [None],
                ["\0&#xD800;"],
                {"a": 1},
            ):
                answer = client.request(method, path, content=json.dumps(fields | {name: value}))
                assert answer.is_success or answer.is_client_error, (path, name, value)


def test_a_glossary_adds_to_the_servers_own_and_reaches_no_other_request(client, offline):
    text = "The king sees the dog."
    glossary = client.create_glossary_from_csv(
        "pets", "EN", "DE", '\ufeffdog,"Köter",en,de\r\n\r\ndog,chien,en,fr\r\ndog,Köter,,'
    )
    assert client.get_glossary_entries(glossary) == {"dog": "Köter"}
    assert glossary.glossary_id in [one.glossary_id for one in client.list_glossaries()]
    translation = client.translate_text(text, **LANGUAGES, glossary=glossary).text
    assert translation == offline(text, dog="Köter")
    assert "Regent" in translation and "Köter" in translation
    assert "Köter" not in client.translate_text(text, **LANGUAGES).text
    client.delete_glossary(glossary)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(glossary.glossary_id)


def test_a_clients_terms_are_literal_and_win_in_any_case():
    own = Glossary({"Dog": "Wauwau", "king": "Regent (m)"}, "en", "de")
    both = own.with_literal_terms({"dog": "Köter", "length": "Länge (m)"})
    found = [term.translation for term in both.find("The Dog sees the king's length.")]
    assert found == ["Köter", "Regent", "Länge (m)"]
    assert both.genders == {"Regent": "m"}


def test_a_glossary_of_version_3_can_be_changed(client):
    def entries():
        answer = client.get_multilingual_glossary_entries(glossary, "EN", "DE")
        return answer.dictionaries[0].entries

    def translation():
        return client.translate_text(SENTENCE, **LANGUAGES, glossary=glossary).text

    glossary = client.create_multilingual_glossary("a", [Dictionary("EN", "DE", {"dog": "Köter"})])
    assert "Köter" in translation()
    cats = Dictionary("EN", "DE", {"cat": "Mieze"})
    client.update_multilingual_glossary_dictionary(glossary, cats)
    assert entries() == "dog\tKöter\ncat\tMieze"
    client.replace_multilingual_glossary_dictionary(glossary, cats)
    assert "Mieze" in translation() and "Köter" not in translation()
    assert client.update_multilingual_glossary_name(glossary, "b").name == "b"
    client.delete_multilingual_glossary_dictionary(glossary, source_lang="EN", target_lang="DE")
    with pytest.raises(deepl.DeepLException, match="no dictionary from en to de"):
        translation()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"entries": "dog\tKöter\ndog\tHund"}, "Entry 2 gives 'dog' a second"),
        ({"entries": "dog Köter"}, "Entry 1 must have two cells"),
        ({"entries": "dog\t\ud800"}, "Entry 1 has a cell"),
        ({"entries": "\n"}, "at least one entry"),
        ({"entries": '"dog,Köter', "entries_format": "csv"}, "not valid CSV"),
        ({"target_lang": "FR"}, "from en to de"),
        ({"name": None}, "name must be"),
    ],
)
def test_a_faulty_glossary_is_refused_and_not_saved(export, tmp_path, change, cause):
    client = in_process([export], glossaries=tmp_path / "saved")
    answer = client.post("/v2/glossaries", content=json.dumps(GLOSSARY | change))
    assert answer.status_code == 400 and cause in answer.json()["message"]
    assert not (tmp_path / "saved").exists()


def test_glossaries_outlast_the_server_up_to_a_quota(export, tmp_path, monkeypatch):
    made = in_process([export], glossaries=tmp_path).post("/v2/glossaries", json=GLOSSARY).json()
    restarted = in_process([export], glossaries=tmp_path)
    assert restarted.get("/v2/glossaries").json() == {"glossaries": [made]}
    monkeypatch.setattr(client_glossaries, "MAX_GLOSSARIES", 1)
    assert restarted.post("/v2/glossaries", json=GLOSSARY).status_code == 456
    (saved,) = tmp_path.glob("*.json")
    saved.write_text('{"format_version": 1}')
    with pytest.raises(UserError, match="is damaged"):
        client_glossaries.GlossaryStore(tmp_path)


def test_a_stored_glossary_of_format_version_1_opens():
    store = client_glossaries.GlossaryStore(Path(__file__).parents[2] / "stored/client_glossary_v1")
    assert store.find("pets").dictionaries == {Direction("en", "de"): {"dog": "Köter"}}


def test_strangers_and_web_pages_cannot_make_or_read_glossaries(export, tmp_path):
    from_a_page = {"Origin": "https://example.org"}
    local = in_process([export], glossaries=tmp_path)
    assert local.post("/v2/glossaries", data=GLOSSARY, headers=from_a_page).status_code == 403
    for access in (Access("0.0.0.0", is_open=True), Access(host_names=["proxy.example.org"])):
        client = in_process([export], access, tmp_path)
        assert client.post("/v2/glossaries", json=GLOSSARY).status_code == 403
        assert "NMTFLOW_API_KEY" in client.get("/v3/glossaries").json()["message"]
        assert client.get("/v3/languages?resource=glossary").json() == []
    assert not list(tmp_path.iterdir())


def test_several_directions(multilingual):
    client = in_process([multilingual / "artifacts/model"])
    targets = [one["language"] for one in client.get("/v2/languages?type=target").json()]
    assert targets == ["DE", "EN-GB", "EN-US", "NL"]
    listed = client.get("/v3/languages?resource=translate_text").json()
    assert [one["lang"] for one in listed if one["usable_as_source"]] == ["en", "de", "nl"]
    assert client.get("/v3/languages?resource=write").json() == []
    texts = ["Der Hund sieht die Frau.", "De hond ziet de vrouw niet."]
    for source in (None, "auto"):
        fields = {"text": texts, "source_lang": source, "target_lang": "EN-GB"}
        answers = client.post("/v2/translate", json=fields).json()["translations"]
        assert [one["detected_source_language"] for one in answers] == ["DE", "NL"]
    through_english = GLOSSARY | {"source_lang": "NL"}
    assert client.post("/v2/glossaries", json=through_english).status_code == 400
    upload = client.post("/v2/document", data={"target_lang": "NL"}, files={"file": ("a.txt", "A")})
    assert upload.status_code == 400 and "Name the source" in upload.json()["message"]


def test_weblate_can_save_a_server_that_has_no_english_to_german(export, tmp_path):
    copytree(export, tmp_path / "export")
    (tmp_path / "export/lexicon.npz").unlink()
    replace(ModelInfo.load(export), source="es", target="gn").save(tmp_path / "export")
    client = in_process([tmp_path / "export"])
    probes = {
        "/v2/translate": {"text": ["test"], **LANGUAGES},
        "/translate": {"q": ["test"], "source": "en", "target": "de"},
    }
    for path, fields in probes.items():
        assert client.post(path, json=fields, headers={"User-Agent": "Weblate/5"}).is_success
        assert client.post(path, json=fields).status_code == 400
