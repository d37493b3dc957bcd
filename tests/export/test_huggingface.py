import random
import re
import shutil
import sys
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from pipeline import UserError
from pipeline.export import huggingface_format
from pipeline.export.huggingface import export_huggingface
from pipeline.inference.manifest import ModelInfo
from pipeline.model.files import load_model
from pipeline.project.importing import import_model
from pipeline.text.directions import Direction
from pipeline.text.tokenizers.loading import load_tokenizer
from tests.support.exports import open_original
from tests.support.models import same_weights
from tests.support.projects import nmtflow, run
from tests.support.published import SOURCES

EN_DE = Direction("en", "de")
SENTENCE = "The dog sees the cat."


@pytest.fixture(scope="module")
def exported(finished, once):
    def fill(folder):
        finished.nmtflow("export", "huggingface", "--output", folder / "model")

    return once("huggingface", fill) / "model"


def generate(folder, sentences):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(sentences, padding=True, return_tensors="pt")
    outputs = AutoModelForSeq2SeqLM.from_pretrained(folder).generate(**inputs, num_beams=1)
    return tokenizer.batch_decode(outputs, skip_special_tokens=True)


def test_the_cards_snippet_runs_without_nmtflow(exported, finished):
    card = (exported / "README.md").read_text()
    snippet = re.search("```python\n(.*?)```", card, re.DOTALL)[1]
    script = "import sys\nsys.modules['pipeline'] = None\n" + snippet
    output = run(sys.executable, "-c", re.sub("Put your.*here.", SENTENCE, script), cwd=exported)
    original = open_original(finished / "artifacts/model")
    assert [output.stdout.strip()] == original.translate([SENTENCE], beam=5)
    assert card.startswith('---\nlanguage: ["en", "de"]')
    for lost in ("Tags", "memory", "Review marks", "The data is synthetic"):
        assert lost in card
    test_sources = [line.split("\t")[0] for line in (finished / "artifacts/corpus/test.tsv").open()]
    written = b"".join(path.read_bytes() for path in exported.iterdir())
    assert not any(source.encode() in written for source in test_sources)


def test_any_text_gets_the_same_ids_and_comes_back(exported, finished):
    ours, theirs = (
        load_tokenizer(finished / "artifacts/model"),
        AutoTokenizer.from_pretrained(exported),
    )
    parts = [*ours.pieces, *" \t\n\u00a0\u200b\u3000▁😀👩‍👧é\u0301½中", "  ", "</s>", "<0x41>"]
    generator = random.Random(0)
    texts = ["".join(generator.choices(parts, k=generator.randrange(9))) for _ in range(3000)]
    texts += [text.replace("▁", " ") for text in texts]
    ids = theirs(texts)["input_ids"]
    assert ids == [[*line, ours.end_id] for line in ours.encode(texts)]
    assert theirs.batch_decode(ids, skip_special_tokens=True) == texts


def test_it_is_a_parent_in_turn(exported, finished, tmp_path):
    corpus = finished / "artifacts/corpus/train.tsv"
    arguments = "--source=en", "--target=de", "--train", corpus, "--from", exported
    nmtflow("init", tmp_path / "child", *arguments)
    (manifest,) = (tmp_path / "child/data").rglob("nmtflow.json")
    trained = finished / "artifacts/model"
    assert same_weights(load_model(manifest.parent), load_model(trained))
    assert ModelInfo.load(manifest.parent).annotations == ModelInfo.load(trained).annotations
    with pytest.raises(UserError, match="from en to de, but a model from en to fr"):
        import_model(str(exported), tmp_path / "french", [Direction("en", "fr")], trainable=True)


def test_training_in_transformers_is_kept_or_else_refused(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "tuned")
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    with torch.no_grad():
        model.model.decoder.layers[0].fc1.bias += 0.5
        model.save_pretrained(folder)
        import_model(str(folder), tmp_path / "imported", [EN_DE], trainable=True)
        layer = load_model(tmp_path / "imported").decoder.layers[0]
        assert layer.feed_forward.expand.bias.unique().tolist() == [0.5]
        model.model.encoder.embed_positions.weight += 0.5
        model.save_pretrained(folder)
    with pytest.raises(UserError, match="Freeze `embed_positions`"):
        import_model(str(folder), tmp_path / "refused", [EN_DE], trainable=True)


def test_one_direction_of_several_is_chosen_and_all_come_back(multilingual, tmp_path):
    command = "export", "huggingface", "--output", tmp_path / "nl"
    assert "Choose with --source and --target" in multilingual.nmtflow(*command, status=2).stderr
    multilingual.nmtflow(*command, "--target=nl")
    trained = multilingual / "artifacts/model"
    dutch = open_original(trained, "en", "nl").translate([SENTENCE])
    assert generate(tmp_path / "nl", [SENTENCE]) == dutch
    assert dutch != open_original(trained, "en", "de").translate([SENTENCE])
    import_model(str(tmp_path / "nl"), tmp_path / "parent", [EN_DE], trainable=True)
    assert ModelInfo.load(tmp_path / "parent").directions == ModelInfo.load(trained).directions


@pytest.mark.parametrize("kind", ["marian", "separate", "tokens"])
def test_a_model_from_opus_mt_goes_back_as_one(published, tmp_path, kind):
    import_model(str(published(kind)), tmp_path / "ours", [EN_DE], trainable=True)
    original = open_original(tmp_path / "ours")
    export_huggingface(original, tmp_path / "export", overwrite=False)
    prefix = ">>deu<< " if kind == "tokens" else ""
    prefixed = [prefix + source for source in SOURCES]
    assert generate(tmp_path / "export", prefixed) == original.translate(SOURCES)
    assert prefix in (tmp_path / "export/README.md").read_text()
    import_model(str(tmp_path / "export"), tmp_path / "again", [EN_DE], trainable=True)
    assert same_weights(load_model(tmp_path / "again"), original.transformer)


def test_what_it_cannot_hold_is_refused_with_the_reason(published, finished, tmp_path):
    import_model(str(published("nllb")), tmp_path / "ours", [EN_DE], trainable=True)
    with pytest.raises(UserError, match="M2M100 or NLLB"):
        export_huggingface(open_original(tmp_path / "ours"), tmp_path / "export", overwrite=False)
    with pytest.raises(UserError, match="is an export already"):
        open_original(finished / "artifacts/export")
    assert not (tmp_path / "export").exists()


def test_a_faulty_conversion_is_refused(finished, tmp_path, monkeypatch):
    right_settings = huggingface_format._settings
    unscaled = lambda config: right_settings(config) | {"scale_embedding": False}  # noqa: E731
    monkeypatch.setattr(huggingface_format, "_settings", unscaled)
    with pytest.raises(UserError, match="The export is faulty"):
        export_huggingface(open_original(finished / "artifacts/model"), tmp_path / "export", False)
    assert not (tmp_path / "export").exists()


def test_nobodys_files_are_replaced(finished, tmp_path):
    original = open_original(finished / "artifacts/model")
    original = replace(original, text=original.text[:5])
    output = tmp_path / "repository"
    output.mkdir()
    (output / "LICENSE").write_text("Mine")
    export_huggingface(original, output, overwrite=False)
    export_huggingface(original, output, overwrite=False)
    (output / "README.md").write_text("My own card")
    with pytest.raises(UserError, match=r"README\.md was edited"):
        export_huggingface(original, output, overwrite=False)
    assert (output / "README.md").read_text() == "My own card"
    export_huggingface(original, output, overwrite=True)
    assert (output / "LICENSE").read_text() == "Mine"
    trained = shutil.copytree(finished / "artifacts/model", tmp_path / "trained")
    with pytest.raises(UserError, match=r"has nmtflow\.json"):
        export_huggingface(original, trained, overwrite=True)
