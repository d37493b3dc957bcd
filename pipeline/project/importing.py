"""Bringing in a model made elsewhere: a parent, a teacher or a reverse model."""

import os
import re
import shutil
from pathlib import Path

from pipeline.errors import UserError
from pipeline.model.config import CONFIG_FILE, ModelInfo
from pipeline.project.layout import DATA
from pipeline.tokenizer import MARIAN_FILES, Tokenizer


def is_hub_name(name: str) -> bool:
    like_one = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not name.startswith(f"{DATA}/")
    return bool(like_one) and not Path(name).parent.is_dir()


def import_model(name: str, folder: Path, source: str, target: str, trainable: bool) -> None:
    """Writes the model at a path or a Hugging Face name into `folder`, in our own format."""
    origin = _download(name) if is_hub_name(name) else Path(name)
    if (origin / CONFIG_FILE).is_file():
        info = ModelInfo.load(origin)
        if trainable and info.engine != "torch":
            raise UserError(f"{name} is an export, which cannot be trained. Use artifacts/model.")
        info.require_direction(source, target, name)
        Tokenizer.load(origin).require_size(info.config.vocab_size, name)
        folder.mkdir(parents=True)
        for file in filter(Path.is_file, origin.iterdir()):
            shutil.copyfile(file, folder / file.name)
    elif (origin / "config.json").is_file():
        from pipeline.model.files import save_model
        from pipeline.model.marian import load_marian

        model, tokenizer, info = load_marian(origin, name, source, target)
        info.require_direction(source, target, name)
        save_model(folder, model, tokenizer, info)
    else:
        raise UserError(
            f"No model in {name}. Name a folder such as artifacts/model, a MarianMT folder, "
            "or a Hugging Face model such as Helsinki-NLP/opus-mt-en-de."
        )


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "tokenizer_config.json", "model.safetensors", *MARIAN_FILES]
    try:
        folder = Path(snapshot_download(name, allow_patterns=wanted))
        if not (folder / "model.safetensors").exists():
            snapshot_download(name, allow_patterns="pytorch_model.bin", revision=folder.name)
    except Exception as error:  # its errors share no base
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{name} is no folder here, and Hugging Face did not give it: {cause} "
            "Check the name, or download it and name its folder."
        ) from None
    return folder
