import pytest

from pipeline import UserError
from pipeline.text.formats import xml_fragment
from pipeline.text.formats.xml_fragment import Outline
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import CODE, LONE_CODE, TAG
from pipeline.text.sentences import Sentence, SentenceSplitter


def sentences_in(text, **outline):
    """Each code that the model would be shown is written as #."""
    segment = xml_fragment.read(text, Outline(**outline))
    parts = SentenceSplitter(lambda _: True, True).split(segment)
    return [CODE.sub("#", part.text) for part in parts if isinstance(part, Sentence)]


@pytest.mark.parametrize(
    "text",
    [
        'Open <x id="1"></x> in <x id=\'2\' /> &amp; <xliff:g a="b>c">close</xliff:g> &brand;.',
        '<?xml version="1.0"?>\r\n<doc>\r\n  <!-- <a> -->\r\n  <Title>One</Title>\r\n</doc>\r\n',
        "<link>Here</link> and <script>there</script> \U000f0000",
        '<!DOCTYPE a [\n<!ENTITY p "Writer">\n]>\n<a>&p; is open</a>',
        "",
    ],
)
def test_every_tag_keeps_its_spelling(text):
    assert xml_fragment.write(xml_fragment.read(text, Outline())) == text


def test_text_stays_text_however_it_was_escaped():
    segment = xml_fragment.read("a &#60;b&gt; <![CDATA[<i>&]]> R&D 1 < 2", Outline())
    assert segment.text == "a <b> <i>& R&D 1 < 2"
    assert xml_fragment.write(segment) == "a &lt;b&gt; &lt;i&gt;&amp; R&amp;D 1 &lt; 2"


DOCUMENT = "<doc><title>A title</title><par>Press <b>Save</b> in <x/></par></doc>"


@pytest.mark.parametrize(
    ("text", "outline", "expected"),
    [
        (DOCUMENT, {}, ["A title", "Press #Save# in #"]),
        (DOCUMENT, {"ignored": {"title", "b"}}, ["Press # in #"]),
        (DOCUMENT, {"is_detected": False}, ["#A title##Press #Save# in ##"]),
        (DOCUMENT, {"is_detected": False, "splitting": {"par"}}, ["A title", "Press #Save# in #"]),
        ("<p>It is </p><p>big.</p>", {"non_splitting": {"p"}}, ["#It is ##big.#"]),
        ("<b>Save</b> <i>now</i>", {}, ["#Save# #now#"]),
        ("<x/>Save it<x/> in <x/><x/><x/> or <x/>", {}, ["#Save it# in # or #"]),
        ("<p><g>Press </g><g>OK</g></p>", {}, ["#Press ##OK#"]),
        ("<li>Open</li> <li>Close</li>", {}, ["Open", "Close"]),
        ("<s>It ends. </s><s>Next</s>", {}, ["It ends.", "Next"]),
        ("<x/>Warning:<x/><x/>Select <x/>.<x/>Save<x/>", {}, ["Warning:", "Select #.", "Save"]),
        ("One<br/>two", {}, ["One", "two"]),
        ("<p><keep>Ada</keep> is here</p>", {"ignored": {"keep"}}, ["# is here"]),
    ],
)
def test_the_outline_says_where_a_sentence_ends(text, outline, expected):
    assert sentences_in(text, **outline) == expected


@pytest.mark.parametrize("half", ['<x id="{}"></x>', "[X{}X]"])
def test_the_halves_of_a_tag_that_weblate_hides_are_a_tag(half):
    text = "Click {}{}here{}, or {} or ({})".format(*map(half.format, range(5)))
    segment = STANDARD.recognise(xml_fragment.read(text, Outline()))
    assert TAG.sub("|", LONE_CODE.sub("_", segment.text)) == "Click |here|, or _ or (_)"
    assert segment.write() == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [("<a>b", "<a> is never closed"), ("<a>b</A>", "</A> does not"), ("<a>" * 999, "256 deep")],
)
def test_tags_that_do_not_nest_are_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        xml_fragment.read(text, Outline())
