"""The requests of OPUS-CAT's plug-ins, and what the plug-ins then do with each answer."""

import re

import pytest

from pipeline import Translator
from pipeline.inference.server.access import Access
from pipeline.inference.server.catalog import Catalog
from pipeline.inference.server.protocols import opus_cat_tags
from pipeline.text.directions import Direction
from tests.support.serving import in_process

SENTENCE = "The dog sees the cat."
LANGUAGES = {"srcLangCode": "en", "trgLangCode": "de"}
TRADOS_WORDS = {"<b>": "TAGPAIRSTART", "</b>": "TAGPAIREND", "<i>": "TAGPAIRSTART"}
TRADOS_WORDS |= {"</i>": "TAGPAIREND", "<x/>": "PLACEHOLDER", "<y/>": "PLACEHOLDER"}


@pytest.fixture(scope="module")
def client(finished):
    return in_process([finished / "artifacts/export"])


@pytest.fixture(scope="module")
def offline(finished):
    translator = Translator(finished / "artifacts/export", log_flags=False)
    return lambda text: translator.translate([text])[0]


def elements_of(tagged):
    return [part for part in re.split("(<[^>]+>)", tagged) if part]


def as_trados_sends(tagged):
    parts = elements_of(tagged)
    return "".join(f" {TRADOS_WORDS[part]} " if part in TRADOS_WORDS else part for part in parts)


def with_tags_restored(tagged, answer):
    """Puts a source's tags into the answer by its links, as Trados's and memoQ's plug-ins do."""

    def letters(text):
        return re.sub(r"[^\w,.]|_", "", text)

    pieces = answer["SegmentedSourceSentence"]
    links = {int(key): to[0] for key, to in answer["SegmentedAlignmentSourceToTarget"].items()}
    tags_before = {}
    position = 0
    for element in elements_of(tagged):
        if element in TRADOS_WORDS:
            nearest = min(links, key=lambda key: abs(key - position))
            side = (position > nearest) - (position < nearest)
            tags_before.setdefault(links[nearest] + side, []).append(element)
            continue
        rest = letters(element)
        while position < len(pieces):
            position += 1
            rest = rest.removeprefix(letters(pieces[position - 1]))
            if not rest:
                break
    texts = [piece.replace("▁", " ") for piece in answer["SegmentedTranslation"]] + [""]
    texts[0] = texts[0].lstrip(" ")
    return "".join("".join(tags_before.get(at, [])) + text for at, text in enumerate(texts))


def trados(client, action, method="GET", json=None, **query):
    path = f"/MtRestService/{action}"
    headers = {"Content-Type": "application/json"}
    return client.request(method, path, params={"tokenCode": 0} | query, json=json, headers=headers)


def test_trados_connects_and_translates(client, offline):
    assert trados(client, "ListSupportedLanguagePairs").json() == ["en-de"]
    assert trados(client, "GetLanguagePairModelTags", **LANGUAGES).json() == []
    status = trados(client, "CheckModelStatus", **LANGUAGES, modelTag="law").json()
    assert "en to de" in status and "no effect" in status
    other_pair = trados(client, "CheckModelStatus", srcLangCode="en", trgLangCode="fi")
    assert other_pair.status_code == 200 and "No model" in other_pair.json()
    assert trados(client, "PreOrderBatch", "POST", [SENTENCE], **LANGUAGES).status_code == 200
    answer = trados(client, "TranslateJson", input=SENTENCE, **LANGUAGES, modelTag="").json()
    assert answer["Translation"] == answer["translation"] == offline(SENTENCE)
    tuning = trados(client, "Customize", "POST", {"Input": []}, **LANGUAGES)
    assert tuning.status_code == 501 and "nmtflow update" in tuning.text


@pytest.mark.parametrize(
    "tagged",
    [
        "The <b>dog</b> sees the <i>cat</i>.",
        "<b>The dog sees the cat.</b>",
        "<x/> sees the cat.",
        "The <x/> sees <b>the <i>cat</i></b>. The king sees <y/>",
        "<x/>",
    ],
)
def test_trados_gets_its_tags_back_where_nmtflow_puts_them(client, offline, tagged):
    answer = trados(client, "TranslateJson", input=as_trados_sends(tagged), **LANGUAGES).json()
    assert not re.search("PLACEHOLDER|TAGPAIR", answer["translation"])
    assert answer["AlignmentString"]
    assert with_tags_restored(tagged, answer) == offline(tagged)


def test_placeholders_that_change_places_keep_their_identity():
    tagged = "<x/> is opened by <y/>."
    source = opus_cat_tags.read(as_trados_sends(tagged))
    first, second = source.text[0], source.text[-2]
    answer = opus_cat_tags.write(source, source.with_text(f"{second} öffnet {first}."), None)
    assert with_tags_restored(tagged, answer) == "<y/> öffnet <x/>."


def test_the_word_placeholder_is_not_lost(client):
    answer = trados(client, "TranslateJson", input="The PLACEHOLDER sees the cat.", **LANGUAGES)
    assert "PLACEHOLDER" in answer.json()["translation"]


def test_memoq_sends_its_own_codes_and_no_tags(client, offline):
    query = 'tokenCode=0&input=The+dog+sees+the+cat.&srcLangCode=eng-GB&trgLangCode=ger&modelTag=""'
    answer = client.get(f"/MtRestService/TranslateJson?{query}").json()
    assert answer["translation"] == offline(SENTENCE)
    assert with_tags_restored(f"<b>{SENTENCE}</b>", answer) == f"<b>{offline(SENTENCE)}</b>"
    assert "<b> Hund</b>" in with_tags_restored("The <b>dog</b> sees the cat.", answer)
    # It ignores the status, so an error must be no JSON.
    refused = client.get(f"/MtRestService/TranslateJson?{query.replace('=ger', '=fre')}")
    assert refused.status_code == 400 and refused.text.startswith("srcLangCode and trgLangCode")


def test_omegat_and_wordfast(client, offline):
    assert client.get("/MTRestService/ListSupportedLanguagePairs").json() == ["en-de"]
    text = "The <f0>dog</f0> sees <x1/> & 5 €."
    query = {"input": text, "srcLangCode": "en-US", "trgLangCode": "de-DE", "tokenCode": ""}
    expected = offline(text)
    assert (
        client.get("/MTRestService/TranslateJson", params=query).json()["translation"] == expected
    )
    posted = client.post("/MTRestService/TranslatePost", params=query)
    assert posted.json()["translation"] == expected
    assert client.get("/mtrestservice/translate", params=query).json() == expected
    assert client.get("/MTRestService/TranslateStream", params=query).text == expected
    empty = client.get("/MTRestService/TranslateJson", params=query | {"input": ""})
    assert empty.json()["translation"] == ""
    in_latin_1 = client.get("/MTRestService/TranslateJson?srcLangCode=en&trgLangCode=de&input=%E9")
    assert in_latin_1.status_code == 400 and "UTF-8" in in_latin_1.text


def test_the_key_the_limits_and_the_memory_hold(finished, tmp_path):
    (tmp_path / "memory.tsv").write_text(f"{SENTENCE}\tWau, eine Katze.\n")
    export = finished / "artifacts/export"
    client = in_process([export], Access(api_key="secret"), memories=[tmp_path / "memory.tsv"])
    for action in ("TranslateJson", "ListSupportedLanguagePairs", "CheckModelStatus"):
        assert trados(client, action, input=SENTENCE, **LANGUAGES).status_code == 403
    answer = trados(client, "TranslateJson", input=SENTENCE, tokenCode="secret", **LANGUAGES).json()
    assert (answer["translation"], answer["review"]) == ("Wau, eine Katze.", False)
    too_long = trados(client, "TranslateJson", input="a" * 50_001, tokenCode="secret", **LANGUAGES)
    assert too_long.status_code == 413


def test_a_bare_code_reaches_the_only_script_that_is_served():
    traditional = Direction("en", "zh-Hant")
    assert Catalog([traditional]).with_served_script("zh") == "zh-Hant"
    assert Catalog([traditional]).with_served_script("zh-CN") == "zh-CN"
    assert Catalog([traditional, Direction("en", "zh-Hans")]).with_served_script("zh") == "zh"
