"""A small MarianMT model, built and saved by `transformers`, in the layout of OPUS-MT's."""

import json
import shutil
import sys

import pytest
import sentencepiece
import torch

from pipeline import UserError
from pipeline.corpus.encoding import keep_vocabulary
from pipeline.corpus.sample import generate_pairs
from pipeline.model.files import load_model
from pipeline.model.packing import pack_sentences
from pipeline.project.importing import import_model
from pipeline.translation.loading import open_model
from tests.support.corpora import write
from tests.support.projects import Project, nmtflow, run

PAIRS = list(generate_pairs(1500, seed=5))
SOURCES, TARGETS = (list(side) for side in zip(*PAIRS[:24], strict=True))


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    parts, folder = tmp_path_factory.mktemp("parts"), tmp_path_factory.mktemp("marian")
    pieces = ["</s>", "<unk>"]
    for side, lines in zip(("source", "target"), zip(*PAIRS, strict=True), strict=True):
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_prefix=parts / side,
            vocab_size=120,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
        )
        pieces += [
            line.split("\t")[0] for line in (parts / f"{side}.vocab").read_text().splitlines()[3:]
        ]
    vocab = {piece: n for n, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
    files = (
        parts / "source.model",
        parts / "target.model",
        write(parts / "vocab", json.dumps(vocab)),
    )
    tokenizer = MarianTokenizer(*map(str, files), source_lang="en", target_lang="de")
    sizes = {"layers": 2, "ffn_dim": 64, "attention_heads": 4}
    config = MarianConfig(
        **{f"{stack}_{k}": v for stack in ("encoder", "decoder") for k, v in sizes.items()},
        vocab_size=len(vocab),
        d_model=32,
        activation_function="swish",
        scale_embedding=True,
        max_position_embeddings=128,
        pad_token_id=vocab["<pad>"],
        decoder_start_token_id=vocab["<pad>"],
        init_std=0.1,
    )
    torch.manual_seed(0)
    model = MarianMTModel(config)
    model.final_logits_bias.normal_(std=0.3)
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.01)
    for start in range(0, 1500, 20):  # enough that every bias matters and sentences end
        sources, targets = zip(*PAIRS[start : start + 20], strict=True)
        batch = tokenizer(
            list(sources), text_target=list(targets), padding=True, return_tensors="pt"
        )
        batch["labels"][batch["labels"] == vocab["<pad>"]] = -100
        model(**batch).loss.backward()
        optimizer.step(), optimizer.zero_grad()
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    return folder, model.eval(), tokenizer


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
@torch.no_grad()
def test_logits_and_greedy_output_match_transformers(marian, tmp_path, weights):
    folder, theirs, tokenizer = marian
    if weights == "pytorch_model.bin":
        folder = shutil.copytree(
            folder, tmp_path / "older", ignore=shutil.ignore_patterns("*.safetensors")
        )
        torch.save(theirs.state_dict(), folder / weights)
    import_model(str(folder), tmp_path / "ours", "en", "de", trainable=True)
    model, ours = load_model(tmp_path / "ours"), open_model(tmp_path / "ours", "cpu")
    batch = tokenizer(SOURCES, text_target=TARGETS, padding=True, return_tensors="pt")
    start, end = ours.tokenizer.start_id, ours.tokenizer.end_id
    states = model(
        pack_sentences([[*ids, end] for ids in ours.tokenizer.encode(SOURCES)]),
        pack_sentences([[start, *ids] for ids in ours.tokenizer.encode(TARGETS, side="target")]),
    )
    expected = theirs(**batch).logits[batch.pop("labels") != start]
    torch.testing.assert_close(model.logits(states), expected, atol=1e-4, rtol=1e-4)
    greedy = theirs.generate(**batch, num_beams=1, max_length=64, suppress_tokens=[start, 1])
    assert ours.texts(SOURCES, 1) == tokenizer.batch_decode(greedy, skip_special_tokens=True)
    assert len(set(ours.texts(SOURCES, 1))) > 3


def test_fine_tuning_it_goes_through_every_stage(marian, tmp_path):
    train = write(tmp_path / "train.tsv", "".join(f"{s}\t{t}\n" for s, t in PAIRS))
    settings = [
        "train.learning_rate=0.008",
        "train.max_steps=200",
        "train.validate_every=200",
        "data.general=data/general.tsv",
        "data.valid_pairs=20",
        "runtime.precision=fp32",
        "export.max_bleu_drop=9",
    ]
    project = Project(tmp_path / "child")
    nmtflow(
        "init",
        project.root,
        "--source=en",
        "--target=de",
        "--train",
        train,
        "--from",
        marian[0],
        *(f"--set={s}" for s in settings),
    )
    write(project / "data/general.tsv", "".join(f"{s}\t{t}\n" for s, t in PAIRS[:40]))
    project.dvc("repro")
    scores = project.metrics("evaluate")
    assert scores["bleu"] > scores["parent_test_bleu"]
    assert project.metrics("prepare")["dropped"]["in_held_out"] >= 40
    report = (project / "artifacts/report.html").read_text()
    assert "this model is better" in report and "parent, on the general test set" in report
    assert (project / "artifacts/export/vocab.json").read_bytes() == (
        marian[0] / "vocab.json"
    ).read_bytes()
    assert "Passed" in run(sys.executable, project / "artifacts/export/verify.py").stdout
    assert (
        project.mlflow()[1][0].data.metrics["parent_general_bleu"] == scores["parent_general_bleu"]
    )
    with pytest.raises(UserError, match="parent's tokenizer is kept"):
        keep_vocabulary(project / "artifacts/model", None, 150)
    assert project.undeclared_opens() == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("tokenizer_config.json", '"de"', '"fr"', "translates from en to fr"),
        ("config.json", '"marian"', '"t5"', "nor a MarianMT model"),
        ("config.json", '"swish"', '"gelu"', "swish or ReLU"),
        ("config.json", '"vocab_size": ', '"vocab_size": 1', "does not belong"),
        ("config.json", '"encoder_layers": 2', '"encoder_layers": 3', "it has no"),
        ("vocab.json", "<pad>", "<pod>", "not a MarianMT vocabulary"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused(marian, tmp_path, file, old, new, cause):
    folder = shutil.copytree(marian[0], tmp_path / "parent")
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(UserError, match=cause):
        import_model(str(folder), tmp_path / "ours", "en", "de", trainable=True)


def test_a_hugging_face_name_is_found_in_the_hubs_cache(marian, tmp_path):
    repository, commit = tmp_path / "hub/models--someone--opus-mt-en-de", "a" * 40
    shutil.copytree(marian[0], repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    train = write(tmp_path / "train.tsv", "A dog.\tEin Hund.\n")
    options = {
        "env": {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"},
        "cwd": tmp_path,
    }
    command = "init", "child", "--source=en", "--target=de", "--train", train, "--from"
    assert "did not give it" in nmtflow(*command, "someone/else", status=2, **options).stderr
    nmtflow(*command, "someone/opus-mt-en-de", **options)
    assert open_model(tmp_path / "child/data/parent", "cpu").info.config.biases
