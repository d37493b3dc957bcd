"""Translates strings with Weblate's own classes for DeepL and LibreTranslate.

There is no database. The strings are objects that were never saved, and the glossary is given.
"""

import json
import sys
from importlib import import_module
from importlib.metadata import version
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.conf import settings


def start_django(folder: str) -> None:
    example = vars(import_module("weblate.settings_example"))
    values = {name: value for name, value in example.items() if name.isupper()}
    in_memory = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    values |= {
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        "CACHES": {"default": in_memory, "avatar": in_memory},
        "DATA_DIR": folder,
        "SECRET_KEY": "only for this run",
        "SITE_DOMAIN": "localhost",
        "LOGGING": {"version": 1},
    }
    settings.configure(**values)
    django.setup()


def make_unit(source: str, flags: str) -> Any:
    from weblate.lang.models import Language, Plural
    from weblate.trans.models import Component, Project, Translation, Unit

    english, german = Language(id=1, code="en"), Language(id=2, code="de")
    english.plural = Plural(language=english, number=2, formula="n != 1")
    project = Project(id=1, slug="project")
    component = Component(id=1, project=project, source_language=english, file_format="po")
    plural = Plural(language=german, number=2, formula="n != 1")
    translation = Translation(id=1, component=component, language=german, plural=plural)
    unit = Unit(id=1, translation=translation, source=source, flags=flags, id_hash=1)
    unit.source_unit = unit
    return unit


def translate(machine: Any, source: str, flags: str) -> dict[str, Any]:
    from weblate.checks.utils import highlight_string

    unit = make_unit(source, flags)
    ((best, *_),) = machine.translate(unit)
    placeholders = [
        sorted(highlight.text for highlight in highlight_string(text, unit))
        for text in (source, best["text"])
    ]
    return {"text": best["text"], "before": placeholders[0], "after": placeholders[1]}


def main() -> None:
    job = json.load(sys.stdin)
    with TemporaryDirectory() as folder:
        start_django(folder)
        from weblate.machinery.deepl import DeepLTranslation
        from weblate.machinery.libretranslate import LibreTranslateTranslation

        deepl = DeepLTranslation({"url": job["url"], "key": job["key"]})
        deepl.get_glossary_tsv = lambda *_: job["glossary"]
        deepl.get_glossary_cache_part = lambda _: "glossary"
        libretranslate = LibreTranslateTranslation({"url": job["url"], "key": job["key"]})
        answers: dict[str, Any] = {"version": version("weblate")}
        for machine in (deepl, libretranslate):
            machine.validate_settings()  # as Weblate does when its form is saved
            answers[machine.name] = [translate(machine, *string) for string in job["strings"]]
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
