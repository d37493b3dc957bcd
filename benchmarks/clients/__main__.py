"""`python -m benchmarks.clients CLIENT PYTHON PROJECT DATA` runs one real client.

PYTHON is that of an environment which has the client. PROJECT translates from English to German:
from LibreOffice's memory for `deepl` and `weblate`, and from Multi30k for the others.
"""

import argparse
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polib

from benchmarks.projects import run_tool, write_rows
from benchmarks.serving import running_server
from pipeline import Translator
from pipeline.evaluation.scores import score
from pipeline.inference.loading import open_model
from pipeline.project import layout
from pipeline.text.formats.html import translate_fragments
from pipeline.text.lines import read_lines, read_whole

KEY = "any"  # the server has none, but DeepL's clients insist on one
LINES = 500
TERMS = {"dialog": "Fenster", "file": "Akte", "cell": "Kästchen", "table": "Tafel"}
ODD_TEXTS = [
    "", " ", "  two  spaces ", "a\ttab\nand a line", "no\u00a0break\u202f\u3000\u200b", "▁",
    "a▁b ▁c",
    "👩‍👩‍👧 🇩🇪 ❤️", "</s> <s> <unk> <0x41>", "e\u0301 ½ ﬁ 10⁶", "....... !!!!! aaaaa", "中文 عربي",
]  # fmt: skip
STRINGS_WITH_PLACEHOLDERS = [
    ("Delete %d files from %s?", "c-format"),
    ("Hello %(name)s, you have %(count)d new messages.", "python-format"),
    ("The file {name} could not be saved in {folder}.", "python-brace-format"),
    ("Page {0} of {1}", "java-format"),
    ('Click <a href="/help?a=1&amp;b=2">here</a> to open the <b>dialog</b>.', "xml-text"),
    ("Save & close %1$s\nOpen %2$s", "c-format"),
]


class Setting(NamedTuple):
    python: Path
    project: Path
    data: Path
    scratch: Path

    def run(
        self, script: str, job: Mapping[str, Any], wrapper: Sequence[str] = ()
    ) -> dict[str, Any]:
        """`-P` keeps nmtflow's folders out of that Python's path."""
        command = [*wrapper, str(self.python), "-P", str(Path(__file__).with_name(script))]
        home = {f"XDG_{kind}_HOME": str(self.scratch) for kind in ("DATA", "CACHE", "CONFIG")}
        output = subprocess.check_output(
            command, input=json.dumps(job).encode(), cwd=self.scratch, env=os.environ | home
        )
        answers: dict[str, Any] = json.loads(output)
        return answers

    def export(self, kind: str, name: str) -> str:
        output = self.scratch / name
        run_tool("nmtflow", "export", kind, "--output", output, cwd=str(self.project))
        return str(output)

    def serving(self) -> Any:
        glossaries = f"--client-glossaries={self.scratch / 'glossaries'}"
        return running_server(self.project / layout.EXPORT, glossaries)


def print_agreement(what: str, got: Sequence[object], expected: Sequence[object]) -> None:
    differing = [pair for pair in zip(got, expected, strict=True) if pair[0] != pair[1]]
    print(f"{what}: {len(got) - len(differing):,} of {len(got):,} are the same")
    for one, other in differing[:3]:
        print(f"  got {one!r}\n  not {other!r}", file=sys.stderr)


def parts_of(word_file: Path) -> list[bytes]:
    with zipfile.ZipFile(word_file) as archive:
        return [archive.read(name) for name in sorted(archive.namelist())]


def with_deepl(setting: Setting) -> None:
    export, scratch = setting.project / layout.EXPORT, setting.scratch
    fragments = list(read_lines(setting.data / "libreoffice/test.html.en"))
    lines = [line for line in fragments if "<" not in line and "&" not in line][:LINES]
    tagged = [line for line in fragments if "<" in line][:LINES]
    # XML has no unclosed tags, and knows no elements that are not to be translated.
    xml = [line for line in tagged if not any(name in line for name in ("<br", "<img", "<code"))]
    document = setting.data / "documents/python-docx/run-char-style.docx"
    job = {"key": KEY, "lines": lines, "html": tagged, "xml": xml, "terms": TERMS}
    job |= {"document": str(document), "output": str(scratch / "served.docx")}
    with setting.serving() as port:
        answers = setting.run("with_deepl.py", job | {"url": f"http://127.0.0.1:{port}"})

    translator = Translator(export, log_flags=False)

    def translate_html(texts: list[str]) -> list[str]:
        return translate_fragments(
            texts, lambda segments: [one.segment for one in translator.translate_segments(segments)]
        )

    terms = write_rows(str(scratch / "terms.tsv"), TERMS.items())
    with_terms = Translator(export, glossary=terms, log_flags=False).translate(lines)
    run_tool("nmtflow", "translate", document, "--model", export, "--output", scratch / "own.docx")
    print("deepl", answers["version"])
    print_agreement("Text", answers["text"], translator.translate(lines))
    print_agreement("HTML", answers["html"], translate_html(tagged))
    print_agreement("XML", answers["xml"], translate_html(xml))
    print_agreement("With a glossary", answers["glossary"], with_terms)
    changed = sum(one != other for one, other in zip(with_terms, answers["text"], strict=True))
    print(f"The glossary changes {changed} of them")
    served, own = parts_of(scratch / "served.docx"), parts_of(scratch / "own.docx")
    print_agreement("The parts of a Word file", served, own)


def with_weblate(setting: Setting) -> None:
    catalog = polib.pofile(read_whole(setting.data / "libreoffice/ui.de.po.gz").decode())
    pattern = r'placeholders:r"%[A-Z]+|%\d|\$\(\w+\)"'
    with_variables = [
        entry.msgid for entry in catalog if "%1" in entry.msgid or "$(" in entry.msgid
    ]
    strings = STRINGS_WITH_PLACEHOLDERS + [
        (text, pattern) for text in dict.fromkeys(with_variables)
    ]
    fragments = read_lines(setting.data / "libreoffice/test.html.en")
    strings += [(line, "xml-text") for line in dict.fromkeys(fragments) if "<" in line][:LINES]
    glossary = "\n".join(f"{term}\t{translation}" for term, translation in TERMS.items())
    with setting.serving() as port:
        job = {"url": f"http://127.0.0.1:{port}/", "key": KEY, "glossary": glossary}
        answers = setting.run("with_weblate.py", job | {"strings": strings})
    print("Weblate", answers.pop("version"))
    for name, results in answers.items():
        after, before = ([result[side] for result in results] for side in ("after", "before"))
        print_agreement(f"{name}, the placeholders of each string", after, before)
        for result in results[: len(STRINGS_WITH_PLACEHOLDERS)]:
            print(f"  {result['text']!r}")


def with_transformers(setting: Setting) -> None:
    news = [line for path in sorted(setting.data.glob("ntrex/*.txt")) for line in read_lines(path)]
    sources = list(read_lines(setting.data / "multi30k/test_2016_flickr.en.gz"))
    job = {"to_tokenize": news + ODD_TEXTS, "to_translate": sources}
    folder = setting.export("huggingface", "model")
    answers = setting.run("with_transformers.py", job | {"folder": folder})

    model = open_model(setting.project / layout.MODEL, "cpu")
    tokenizer = model.tokenizer
    ids = [[*line, tokenizer.end_id] for line in tokenizer.encode(job["to_tokenize"])]
    hypotheses = model.engine.translate(tokenizer.encode(sources), beam=1)
    print("transformers", answers["version"])
    print_agreement("Token ids", answers["ids"], ids)
    print_agreement("Decoded again", answers["decoded"], job["to_tokenize"])
    expected = [tokenizer.decode(hypothesis.ids) for hypothesis in hypotheses]
    print_agreement("Greedy translations", answers["translations"], expected)


def with_argos(setting: Setting) -> None:
    sources, references = (
        list(read_lines(setting.data / f"multi30k/test_2016_flickr.{language}.gz"))
        for language in ("en", "de")
    )
    job = {"package": setting.export("argos", "en_de.argosmodel"), "lines": sources}
    serves = setting.python.with_name("libretranslate").exists()
    no_network = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && "$@"',
        "-",
    ]
    answers = setting.run("with_argos.py", job | {"serve": serves}, no_network)
    translator = Translator(setting.project / layout.EXPORT, log_flags=False)
    answers["nmtflow"] = translator.translate(sources)
    for name, translations in answers.items():
        print(f"{name}: BLEU {score(translations, [references], 'de').bleu}")


CLIENTS = {
    "deepl": with_deepl,
    "weblate": with_weblate,
    "transformers": with_transformers,
    "argos": with_argos,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    for name in ("python", "project", "data"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    paths = (path.absolute() for path in (options.python, options.project, options.data))
    python, project, data = paths
    with TemporaryDirectory() as scratch:
        CLIENTS[options.client](Setting(python, project, data, Path(scratch)))


if __name__ == "__main__":
    main()
