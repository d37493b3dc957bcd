"""What an earlier release stored must still open. Never regenerate the folders beside this file."""

import shutil
from pathlib import Path

import pytest

from pipeline import Translator
from pipeline.corpus.prepared_rows import read_rows
from pipeline.inference.loading import open_model
from pipeline.project.settings import load_params
from tests.support.models import small_model, small_trainer

HERE = Path(__file__).parent
VERSIONS = sorted(HERE.glob("v[0-9]*"))  # each has the formats that changed in it
WITH_MODELS = [version for version in VERSIONS if (version / "model").exists()]
WITH_CHECKPOINTS = [version for version in VERSIONS if (version / "checkpoints").exists()]


@pytest.mark.parametrize("kind", ["model", "export"])
@pytest.mark.parametrize("version", WITH_MODELS, ids=lambda path: path.name)
def test_a_stored_model_translates_as_it_did(version, kind):
    sources, *columns = zip(*read_rows(version / "expected.tsv"), strict=True)
    found = Translator(version / kind, device="cpu", source="en", target="de").translate(sources)
    same = sum(a == b for a, b in zip(found, columns[kind == "export"], strict=True))
    assert same >= (50 if kind == "model" else 47), "INT8 rounds differently on other processors"


@pytest.mark.parametrize("kind", ["model", "export"])
def test_a_stored_model_keeps_its_lexicon_and_its_review_line(kind):
    translator = Translator(HERE / "v6" / kind, device="cpu")
    usual, strange = translator.explain(["The dog sees the cat.", "The dog never sees the cat."])
    assert (usual["review"], strange["review"]) == (False, True)


@pytest.mark.parametrize(("version", "exponent"), [("v1", 1.0), ("v2", 1.4)])
def test_a_stored_model_keeps_its_length_exponent(version, exponent):
    for kind in ("model", "export"):
        assert open_model(HERE / version / kind, "cpu").engine.length_exponent == exponent


@pytest.mark.parametrize("version", WITH_CHECKPOINTS, ids=lambda path: path.name)
def test_stored_settings_and_checkpoints_open(version, tmp_path):
    assert load_params(version / "params.yaml").data.directions == [("en", "de")]
    shutil.copytree(version / "checkpoints", tmp_path / "checkpoints")
    model = small_model(width=8, feed_forward=8, encoder_layers=1, decoder_layers=1)
    trainer, recorder = small_trainer(tmp_path, model)
    assert trainer.run()
    assert recorder[0]["step"] == 6
