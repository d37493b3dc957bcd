from dataclasses import replace

import pytest
import torch

from pipeline.dataset import write_dataset
from pipeline.decoding.torch_engine import TorchEngine
from pipeline.errors import UserError
from pipeline.export import shortlist
from pipeline.export.check import check_bleu
from pipeline.export.ctranslate2_format import write_ctranslate2
from pipeline.model.config import ModelInfo
from pipeline.model.files import load_model
from pipeline.project.settings import load_params
from pipeline.stages import export
from pipeline.stages.context import Stage
from pipeline.tokenizer import Tokenizer
from pipeline.translation.loading import open_model
from tests.support.models import (
    assert_same_hypotheses,
    random_sentences,
    small_model,
    translated_ids,
)


@pytest.mark.parametrize(("kind", "complaint"), [("float32", "faulty"), ("int8", "INT8 export")])
def test_the_stage_fails_on_a_corrupted_weight(project, monkeypatch, kind, complaint):
    def write_corrupted(folder, model, tokenizer, info, quantization):
        weight = model.decoder.layers[0].cross_attention.output.weight
        with torch.no_grad():
            weight *= -1 if quantization == kind else 1
        write_ctranslate2(folder, model, tokenizer, info, quantization)

    monkeypatch.chdir(project.root)
    monkeypatch.setattr(export, "write_ctranslate2", write_corrupted)
    (project / ".nmtflow").mkdir()
    with pytest.raises(UserError, match=complaint):
        export.run(Stage("export", load_params(project / "params.yaml"), ""))


def test_small_test_sets_get_more_tolerance():
    check_bleu(30, 28, sentences=100, tolerance=1)
    with pytest.raises(UserError):
        check_bleu(30, 28, sentences=5000, tolerance=1)


def test_post_norm_models_with_biases_export_too(finished, tmp_path):
    tokenizer = Tokenizer.load(finished / "artifacts/model")
    model = small_model(vocab_size=tokenizer.size, pre_norm=False, biases=True, activation="swish")
    model.embedding.weight.data *= 0.1  # or an untrained model only repeats its input
    write_ctranslate2(
        tmp_path, model, tokenizer, ModelInfo("torch", "en", "de", 32, model.config), "float32"
    )
    sources = random_sentences(10)
    expected = translated_ids(TorchEngine(model, tokenizer.unknown_id), sources, 1)
    assert translated_ids(open_model(tmp_path, "cpu").engine, sources, 1) == expected


def test_an_export_ranks_by_the_models_length_exponent_and_gives_its_scores(finished, tmp_path):
    folder, sources = finished / "artifacts/model", random_sentences(40)
    trained, lengths = open_model(folder, "cpu"), []
    assert trained.engine.length_exponent == trained.info.length_exponent
    for exponent in (0.5, 2.0):
        info = replace(trained.info, length_exponent=exponent)
        write_ctranslate2(tmp_path, load_model(folder), trained.tokenizer, info, "float32")
        trained.engine.length_exponent = exponent
        found = open_model(tmp_path, "cpu").engine.translate(sources, 4)
        pairs = zip(found, trained.engine.translate(sources, 4), strict=True)
        # CTranslate2 keeps a slightly different beam once a hypothesis has finished.
        alike = [pair for pair in pairs if pair[0].ids == pair[1].ids]
        assert len(alike) >= 36
        assert_same_hypotheses(*zip(*alike, strict=True))
        lengths.append(sum(best.length for best in found))
    assert lengths[0] < lengths[1]


def test_the_shortlist_finds_each_pieces_translation(tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "WIDTHS", [(1, 1)])
    pairs = [(ids, [42 - token for token in reversed(ids)]) for ids in random_sentences(500)]
    dataset = write_dataset(tmp_path, [([pairs], 1)], 40, 2)
    lines = next(shortlist.build_shortlists(dataset, [f"p{n}" for n in range(40)])).splitlines()
    assert lines[0] == "\tp2"
    assert all(lines[1 + n].split()[-1] == f"p{42 - n}" for n in range(3, 40))


# Only a list of all 600 pieces is sure to be harmless: leaving any out shifts the beam's scores.
@pytest.mark.parametrize(("common", "kept"), [(600, True), (20, False)])
def test_a_shortlist_is_kept_only_if_it_does_no_harm(project, monkeypatch, common, kept):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(export, "MIN_VOCABULARY", 0)
    monkeypatch.setattr(shortlist, "WIDTHS", [(10, 0), (common, 0)])
    (project / ".nmtflow").mkdir()
    export.run(Stage("export", load_params(project / "params.yaml"), ""))
    assert (project / ".nmtflow/staging/artifacts/export/vmap.txt").exists() == kept
