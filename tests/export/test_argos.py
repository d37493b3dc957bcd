"""Argos itself is too large to install here. `benchmarks.clients` runs it."""

import json
import zipfile
from dataclasses import replace
from difflib import SequenceMatcher

import ctranslate2
import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor

from pipeline import UserError
from pipeline.export.argos import export_argos
from pipeline.export.argos_splitter import write_splitter
from pipeline.inference.engines.onnx_extra import importing_onnx
from pipeline.project.importing import import_model
from pipeline.text.directions import Direction
from pipeline.text.sentences import sentence_ends
from tests.support.exports import open_original
from tests.support.published import SOURCES

SENTENCE = "The dog sees the cat."


def install(package, folder):
    with zipfile.ZipFile(package) as archive:
        archive.extractall(folder)
    (installed,) = folder.iterdir()
    return installed, json.loads((installed / "metadata.json").read_text("ascii"))


def translate(package, folder, sentences):
    installed, metadata = install(package, folder)
    pieces = SentencePieceProcessor(model_file=str(installed / "sentencepiece.model"))
    prefix = metadata["target_prefix"]
    results = ctranslate2.Translator(str(installed / "model")).translate_batch(
        pieces.encode(sentences, out_type=str),
        target_prefix=[[prefix]] * len(sentences) if prefix else None,
        replace_unknowns=True,
        beam_size=4,
        length_penalty=0.2,
    )
    # Argos decodes all the sentences of a paragraph together.
    text = pieces.decode_pieces([piece for result in results for piece in result.hypotheses[0]])
    return text.replace("▁", " ").replace("_", " ").removeprefix(prefix).strip()


def test_a_package_has_all_that_argos_needs(finished, tmp_path):
    package = tmp_path / "en_de.argosmodel"
    assert "BLEU" in finished.nmtflow("export", "argos", "--output", package).stderr
    expected = open_original(finished / "artifacts/model").translate([SENTENCE], 4, 0.2)
    assert translate(package, tmp_path / "packages", [SENTENCE]) == expected[0]
    installed, metadata = install(package, tmp_path / "packages")
    assert (metadata["from_code"], metadata["to_code"], metadata["to_name"]) == (
        "en",
        "de",
        "German",
    )
    assert int(metadata["package_version"].split(".")[0]) > 2000
    assert list(installed.glob("minisbd/*.onnx"))
    assert "Underscores" in (installed / "README.md").read_text()
    package.write_bytes(b"mine")
    refused = finished.nmtflow("export", "argos", "--output", package, status=2)
    assert "--overwrite" in refused.stderr and package.read_bytes() == b"mine"


def test_a_model_with_several_targets_gets_its_prefix(multilingual, tmp_path):
    original = open_original(multilingual / "artifacts/model", "en", "nl")
    export_argos(original, tmp_path / "package", overwrite=False, max_bleu_drop=1)
    dutch = translate(tmp_path / "package", tmp_path / "packages", [SENTENCE])
    assert [dutch] == original.translate([SENTENCE], 4, 0.2)


@pytest.mark.parametrize("kind", ["tokens", "m2m100", "nllb"])
def test_a_published_model(published, tmp_path, kind):
    import_model(str(published(kind)), tmp_path / "ours", [Direction("en", "de")], trainable=True)
    original = open_original(tmp_path / "ours")
    export_argos(original, tmp_path / "package", overwrite=False, max_bleu_drop=1)
    words = translate(tmp_path / "package", tmp_path / "packages", SOURCES).split()
    expected = " ".join(original.translate(SOURCES, 4, 0.2)).split()
    assert "Latn" not in " ".join(words) and "<s>" not in " ".join(words)
    assert SequenceMatcher(None, words, expected, False).ratio() > 0.8  # INT8 sways so weak a model


def test_languages_get_the_codes_of_argos_or_a_refusal(finished, tmp_path):
    original = open_original(finished / "artifacts/model")

    def export(source, target):
        relabelled = replace(original, info=replace(original.info, source=source, target=target))
        export_argos(relabelled, tmp_path / "package", overwrite=False, max_bleu_drop=1)

    with pytest.raises(UserError, match="calls both sr-Latn and sr-Cyrl `sr`"):
        export("sr-Latn", "sr-Cyrl")
    assert not list(tmp_path.iterdir())
    export("pt-BR", "zh-TW")
    _, metadata = install(tmp_path / "package", tmp_path / "packages")
    assert (metadata["from_code"], metadata["to_code"]) == ("pb", "zt")


def test_the_splitter_ends_sentences_where_nmtflow_does(tmp_path):
    with importing_onnx():
        import onnxruntime
    write_splitter(tmp_path / "rules.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "rules.onnx")
    ids = json.loads(session.get_modelmeta().custom_metadata_map["vocab"])["_unit2id"]
    text = (
        'Dr. Lee met Prof. Ng at 5 p.m. on the 3. Mai. "Why?" she asked. "No!" It cost 3.50. See '
        "No. 5 (or Fig. 2). J. Doe paid approx. Ten… Über das Meer. über. Это всё. 好。“是吗？”对"
    )
    units = np.array([[ids.get(character, ids["<UNK>"]) for character in text]])
    features = np.zeros((1, len(text), 0), np.float32)
    (labels,) = session.run(None, {"units": units, "features": features})
    ends = [position + 1 for position in np.flatnonzero(labels[0].argmax(axis=1) == 2)]
    assert ends == [len(text[:end].rstrip()) for end in sentence_ends(text)]
    assert len(ends) == 10
