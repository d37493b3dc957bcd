import re
from pathlib import Path

import pytest

from pipeline.errors import UserError
from pipeline.project.graph import INSTALLED
from pipeline.project.params import Params, flatten_settings
from pipeline.project.preflight import check_and_apply
from pipeline.project.recipes import recipe_document, recipe_names
from pipeline.project.settings import check_document, load_params, write_yaml


@pytest.fixture
def params_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "dvc.yaml").symlink_to(INSTALLED)
    write_yaml(tmp_path / "params.yaml", recipe_document("sample"))
    return tmp_path / "params.yaml"


@pytest.mark.parametrize("name", recipe_names())
def test_recipes_are_valid(name):
    assert check_document(recipe_document(name)).data.source == "en"


def test_the_repository_is_a_project():
    assert load_params(Path(__file__).parents[2] / "params.yaml").format_version == 2


def test_a_first_versions_consistency_of_0_is_auto_until_someone_sets_it(params_file):
    text = params_file.read_text().replace("format_version: 2", "format_version: 1")
    params_file.write_text(text.replace("consistency: auto", "consistency: 0"))
    assert "train.consistency" not in load_params(params_file).changed(), "saved state resumes"
    check_and_apply(["train.effort=best"], {})
    assert load_params(params_file).train.consistency is None
    check_and_apply(["train.consistency=0"], {})
    assert load_params(params_file).train.consistency == 0


def test_the_commented_file_lists_every_setting_at_its_default():
    document = recipe_document(None)
    document["data"]["sample_pairs"] = 1
    defaults = Params(data={"source": "en", "target": "de", "sample_pairs": 1})
    assert check_document(document) == defaults
    assert (
        dict(flatten_settings(document)).keys()
        == dict(flatten_settings(defaults.model_dump())).keys()
    )


def test_set_keeps_comments_and_reads_values_as_dvc_does(params_file):
    check_and_apply(["train.learning_rate=1e-3", "train.max_steps=auto"], {})
    train = load_params(params_file).train
    assert (train.learning_rate, train.max_steps) == (0.001, None)
    assert "# 1 is greedy search" in params_file.read_text()


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("train.max_step=5", "unknown setting train.max_step. Did you mean train.max_steps"),
        ("trian.max_steps=5", "unknown setting trian. Did you mean train"),
        ("seed.x=5", "unknown setting seed.x"),
        ("train.max_steps=-5", "train.max_steps is -5, but it should be greater than 0"),
        ("train.max_steps=true", "should be a valid integer"),
        ("train.dropout=.nan", "train.dropout"),
        ("model.heads=7", "must divide model.width"),
        ("model.size=huge", "'tiny', 'mini', 'small'"),
        ("runtime.device=gpu", "Use auto, cpu, mps, cuda"),
        ("runtime.device=cuda:99", "not available"),
        ("data.target=german", "not a language code"),
        ("data.sample_pairs=0 data.train=data/gone.tsv", "data/gone.tsv does not exist"),
        ("data.sample_pairs=0 data.train=../a.tsv", "outside data/"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_explained_and_not_written(params_file, assignments, message):
    before = params_file.read_bytes()
    with pytest.raises(UserError, match=message):
        check_and_apply(assignments.split(), {})
    assert params_file.read_bytes() == before


@pytest.mark.parametrize("addition", ["seed: 2\n", "\tbad: [\n"])
def test_broken_yaml_names_the_line(params_file, addition):
    params_file.write_text(params_file.read_text() + addition)
    with pytest.raises(UserError, match=r"not valid YAML at line \d+"):
        load_params(params_file)


def test_a_section_without_keys_is_its_defaults_and_deep_nesting_is_refused(params_file):
    clean = load_params(params_file)
    params_file.write_text(re.sub("\n  (beam|tokenized):", "\n  # ", params_file.read_text()))
    assert load_params(params_file) == clean
    check_and_apply(["evaluate.beam=2"], {})
    assert load_params(params_file).evaluate.beam == 2
    params_file.write_text("a: " + "[" * 5000 + "]" * 5000)
    with pytest.raises(UserError, match="nests too deeply"):
        load_params(params_file)
