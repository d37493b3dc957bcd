import pytest

from pipeline.errors import UserError
from pipeline.formats import read_corpus
from pipeline.formats.po import fill_po
from pipeline.formats.records import Corpus, Pair
from pipeline.formats.xliff import fill_xliff

CATALOG = r"""# A comment
msgid ""
msgstr "Language: de\nPlural-Forms: nplurals=3; plural=n%3;\n"

#: a.py:1
msgid   "done"
msgstr ""
"fertig"

#: a.py:2
{0}msgid "say \"hi\""
msgstr {1}

#,{2} c-format
msgid "file"
msgid_plural "files"
{3}

#~ msgid "old"
#~ msgstr ""
"""
EMPTY = CATALOG.format("", '""', "", 'msgstr[0] ""\nmsgstr[1] ""')
PLURALS = 'msgstr[0] "FILE"\nmsgstr[1] "FILES"\nmsgstr[2] "FILES"'
FILLED = CATALOG.format("#, fuzzy\n", r'"SAY \"HI\""', " fuzzy,", PLURALS)

XLIFF_1 = """<?xml version="1.0" encoding="{}"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="en" target-language="de"><body><!-- note -->
<trans-unit id="1"><source>done</source><target><![CDATA[fertig]]></target></trans-unit>
<trans-unit id="2"><source>a <g id="1">b &amp; é</g><ph id="2">code</ph></source>{}<note>n</note></trans-unit>
<trans-unit id="3" translate="no"><source>brand</source></trans-unit>
</body></file></xliff>
"""  # noqa: E501
TARGET_1 = (
    '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
    'A <g id="1">B &amp; É</g><ph id="2">code</ph></target>'
)
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
<file id="f"><unit id="1"><segment{}><source>hi</source>{}</segment></unit></file></xliff>"""


def shout(texts):
    return [text.upper() for text in texts]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_catalog_changes_only_where_it_was_empty(tmp_path, start, newline):
    path = tmp_path / "de.po"
    path.write_bytes((start + EMPTY.replace("\n", newline)).encode())
    content, filled = fill_po(path, shout, "de", "utf-8")
    assert (content.decode(), filled) == (start + FILLED.replace("\n", newline), 2)
    path.write_bytes(content)
    pairs = [
        record for record in read_corpus(Corpus((path,), "en", "de")) if isinstance(record, Pair)
    ]
    assert pairs == [("done", "fertig")], "unreviewed machine output must not become training text"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_xliff_1_changes_only_where_it_was_empty(tmp_path, encoding, newline):
    before, after = (XLIFF_1.format(encoding, t).replace("\n", newline) for t in ("", TARGET_1))
    (tmp_path / "a.xlf").write_bytes(before.encode(encoding))
    content, filled = fill_xliff(tmp_path / "a.xlf", shout, "en", "de")
    assert (content.decode(encoding), filled) == (after, 1)


def test_xliff_2(tmp_path):
    (tmp_path / "a.xlf").write_text(XLIFF_2.format("", ""))
    marks = ' state="translated" subState="nmtflow:needs-review"'
    content, _ = fill_xliff(tmp_path / "a.xlf", shout, "en", "de")
    assert content.decode() == XLIFF_2.format(marks, "<target>HI</target>")


def test_files_for_another_language_are_refused(tmp_path):
    (tmp_path / "de.po").write_text(EMPTY)
    (tmp_path / "a.xlf").write_text(XLIFF_2.format("", ""))
    with pytest.raises(UserError, match="catalog for de"):
        fill_po(tmp_path / "de.po", shout, "fr", "utf-8")
    with pytest.raises(UserError, match="from en to de"):
        fill_xliff(tmp_path / "a.xlf", shout, "en", "fr")


def test_complete_real_files_come_back_byte_for_byte(real_data):
    path = real_data / "xliff/de.xliff"
    assert fill_xliff(path, shout, "en", "de") == (path.read_bytes(), 0)
    path = real_data / "po/ru.po"
    assert fill_po(path, shout, "ru", "utf-8") == (path.read_bytes(), 0)
