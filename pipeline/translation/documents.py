"""Filling the untranslated entries of localisation files."""

from pathlib import Path

from pipeline.formats.po import fill_po
from pipeline.formats.records import format_suffix
from pipeline.formats.xliff import fill_xliff
from pipeline.translation.translator import Translator

PO_SUFFIXES = (".po", ".pot")
XLIFF_SUFFIXES = (".xliff", ".xlf")


def is_document(path: Path) -> bool:
    return format_suffix(path) in PO_SUFFIXES + XLIFF_SUFFIXES


def fill_document(path: Path, translator: Translator, encoding: str = "utf-8") -> tuple[bytes, int]:
    """The filled file's content, and the number of entries filled."""

    def translate(texts: list[str]) -> list[str]:
        # Space around a message is part of a program's layout.
        translations = translator.translate(text.strip() for text in texts)
        return [
            text.replace(text.strip(), translation, 1)
            for text, translation in zip(texts, translations, strict=True)
        ]

    if format_suffix(path) in PO_SUFFIXES:
        return fill_po(path, translate, translator.target, encoding)
    return fill_xliff(path, translate, translator.source, translator.target)
