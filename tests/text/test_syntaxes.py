"""Each recogniser, and the prose that resembles its syntax."""

import random

import pytest

from pipeline.text.placeholders import STANDARD, is_for_a_program, is_unnumbered, may_have_codes
from pipeline.text.segment import CODE, Kind, Segment, SegmentBuilder, opens, parents
from pipeline.text.syntaxes.scanner import SYNTAXES, scan
from pipeline.text.unknown_code import with_unknown_code_kept

WHOLE_CODES = [
    *[
        "{n, number}",
        "%count%",
        "%id%",
        "%user.name%",
        "%count",
        "%PRODUCTNAME",
        "%#@files@",
        "%1",
        "%lld",
    ],
    *["$1", "$name", "$(A)", ":name", ":Name", "@:key", "@.lower:a.b", "@:(a.b)", "[X1X]"],
    *["{a}", "{ $name }", "{0:d MMM}", "'{'", "{{ a | b }}", "{{{a}}}", "{% url 'home' %}"],
    *["<%= cat %>", "<%- cat %>", "<?= $cat ?>", '{{< ref "lamp.md" >}}', "<hr>", "&amp;"],
    *["@old_king", "@a@b.social", "#goodbooks", "#Bücher", "#name#", ":white_flower:", ":+1:"],
    *["--big", "--dry-run", "--size=3", "-v", "a@b.org", "www.a.org", "https://a.org/{id}"],
    *["/var/lib/books/old.txt", "~/books", "../a", "/old.txt", "books/old.txt", "file:///a/b"],
    *[r"C:\Books\old.txt", r"\\server\books", "[[Old Cat]]", "![](a.png)", "|version|"],
    *["`a b`", "``a b``", "`Old Cat`_", ":class:`Cat`", ":py:func:`~a.b`", "\x01"],
]
STRUCTURES = {
    "It was saved.[X13X]Select one.": "It was saved.¶Select one.",
    "Click [X6X][X9X]here[X20X].": "Click <here>.",
    "%s%d %dx%d %ld%% %sthis%s %dpx": "§§ §x§ § §this§ §px",
    "%first%%last% %count%%s": "§§ §§",
    "$2 of $1": "§ of §",
    "<b>:min-:max</b>": "<§-§>",
    "See [a *good* book](/docs/book).": "See <a <good> book>.",
    '[%s](/a_(b) "Title") and ![a cat](cat.png)': "<§> and <a cat>",
    '[a lamp]({{< ref "lamp.md" >}})': "<a lamp>",
    "[![a cat](cat.png)](/cats)": "<<a cat>>",
    "See [a book][book] **now**": "See <a book> <now>",
    "See :ref:`the cat <cat-page>`.": "See <the cat>.",
    "See `the cat <https://a.org>`_ or :guilabel:`Save`": "See <the cat> or <Save>",
    "[[Old Cat|the cat]]": "<the cat>",
    "{% if x %}A.{% elif y %}B.{%- else -%}C.{% endif %}": "¶A.¶B.¶C.¶",
    "{% if x %}https://a.org{% endif %}{# a note #}": "¶§¶·",
    "{{#if x}}A.{{else}}B.{{/if}}": "¶A.¶B.¶",
    "{#if x}A.{:else}B.{/if}": "¶A.¶B.¶",
    "{{ if .X }}A.{{ end }}": "¶A.¶",
    "from {{start}} to {{end}}": "from § to §",
    "<% if x %>A.<%- else -%>B.<% end %>": "¶A.¶B.¶",
    "<?php if ($x): ?>A.<?php endif; ?>": "¶A.¶",
    "no apples | one apple | {n} apples": "no apples ¶ one apple ¶ § apples",
    "mouse | mice": "mouse ¶ mice",
    "The dog sleeps|The dogs sleep": "The dog sleeps¶The dogs sleep",
    "{0} None|[1,*] Some dogs": "¶ None¶ Some dogs",
    "🙂": "·",
}
PROSE = [
    *["50% off and 20% more", "5%-10% more", "$1 million", "$1.50", "$1 or $10", "$5", "US$1"],
    *["Note:name", "Note: name", "10:30:45", "a 3:1 ratio", "std::string", "Fine :D"],
    *["and/or", "he/she/they", "$5 /month", "1/2/2024", "km/h.", "TCP/IP"],
    *["A | B", "| Name | Age |", "Use the | sign to part items", "a || b", 'Type "this|that" here'],
    *["#1", "C# and F#", "#VALUE!", "#N/A", "Meet @ noon"],
    *["Wait -- what", "Wait--what", "-The dog", "-5 degrees", "Ein- und -ausgabe", "e-mail"],
    *["2*3*4", "2 * 3 * 4", "f*** and s***", "`this' and `that'", "don`t and won`t"],
    *["cell[12][2]", "[sic] (really)"],
]


def shape(text):
    """Shows a tag as <>, a placeholder as §, a break as ¶ and a mark as ·."""
    segment = STANDARD.recognise(Segment.plain(text))
    assert segment.write() == text

    def show(code):
        kind = segment.code(code[0]).kind
        if kind is Kind.TAG:
            return "<" if opens(code[0]) else ">"
        return {Kind.PLACEHOLDER: "§", Kind.BREAK: "¶", Kind.MARK: "·"}[kind]

    return CODE.sub(show, segment.text)


@pytest.mark.parametrize("written", WHOLE_CODES)
def test_a_code_is_kept_whole(written):
    assert shape(f"See {written}, then {written}.") == "See §, then §."
    assert STANDARD.find(f"See {written}.") == [(4, 4 + len(written))]


@pytest.mark.parametrize(("text", "wanted"), STRUCTURES.items())
def test_words_inside_and_between_codes_stay_text(text, wanted):
    assert shape(text) == wanted


@pytest.mark.parametrize("text", PROSE)
def test_prose_has_no_code(text):
    assert shape(text) == text


def test_every_syntax_has_an_example():
    texts = [f"See {code}" for code in WHOLE_CODES] + list(STRUCTURES)
    assert {code.syntax for text in texts for code in scan(text)} == set(SYNTAXES)


def test_any_mixture_is_written_back_and_passes_the_quick_look():
    chance = random.Random(0)
    examples = WHOLE_CODES + list(STRUCTURES) + PROSE
    for _ in range(3000):
        text = ""
        for example in chance.choices(examples, k=chance.randint(1, 3)):
            start = chance.choice([0, chance.randrange(len(example))])
            text += chance.choice(["", " "]) + example[start : start + chance.choice([3, 99])]
        assert may_have_codes(text) or not list(scan(text)), text
        coded = STANDARD.recognise(Segment.plain(text))
        assert len(STANDARD.find(text)) >= len(CODE.findall(coded.text)), text
        coded, _ = with_unknown_code_kept(coded, 0)
        assert coded.write() == text and parents(coded.text) is not None, text


def test_a_link_may_hold_a_documents_tag_but_not_cross_one():
    def kinds(before, inside, after):
        builder = SegmentBuilder().text(before)
        builder.open("b", "<b>")
        builder.text(inside).close("b", "</b>")
        coded = STANDARD.recognise(builder.text(after).finish())
        return [coded.code(code).start[0] for code in CODE.findall(coded.text) if opens(code)]

    assert kinds("[a ", "good", " book](b)") == ["[", "<b>"]
    assert kinds("[a ", "good](b) book", "") == ["<b>"]


def test_only_printfs_placeholders_keep_their_order():
    codes = STANDARD.recognise(Segment.plain("%s %lld %count% %count $1")).codes
    assert [is_unnumbered(code) for code in codes] == [True, True, False, False, False]


def test_a_translator_may_change_a_hashtag_or_a_path_but_no_option():
    codes = STANDARD.recognise(Segment.plain("#books /a/b --big :name")).codes
    assert [is_for_a_program(code) for code in codes] == [False, False, True, True]
