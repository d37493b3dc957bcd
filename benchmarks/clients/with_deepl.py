"""Translates text, tags and a Word document with DeepL's own package, and then with a glossary."""

import json
import sys
from typing import Any

import deepl
from deepl.api_data import MultilingualGlossaryDictionaryEntries


def main() -> None:
    job = json.load(sys.stdin)
    client = deepl.DeepLClient(job["key"], server_url=job["url"])
    languages = {"source_lang": "EN", "target_lang": "DE"}

    def translate(texts: list[str], **options: Any) -> list[str]:
        translations = []
        for start in range(0, len(texts), 50):  # which is DeepL's own limit
            results = client.translate_text(texts[start : start + 50], **languages, **options)
            translations += [result.text for result in results]
        return translations

    dictionary = MultilingualGlossaryDictionaryEntries("EN", "DE", job["terms"])
    glossary = client.create_multilingual_glossary("terms", [dictionary])
    client.translate_document_from_filepath(job["document"], job["output"], **languages)
    answers = {
        "version": deepl.__version__,
        "text": translate(job["lines"]),
        "html": translate(job["html"], tag_handling="html"),
        "xml": translate(job["xml"], tag_handling="xml"),
        "glossary": translate(job["lines"], glossary=glossary),
    }
    client.delete_multilingual_glossary(glossary)
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
