"""Bringing in a model made elsewhere: a parent, a teacher or a reverse model."""

import re
import shutil
from pathlib import Path

from pipeline.errors import UserError
from pipeline.model.config import CONFIG_FILE, ModelInfo
from pipeline.model.importers.hub import download
from pipeline.project.layout import DATA
from pipeline.vocabulary.tokenizer import Tokenizer


def is_hub_name(name: str) -> bool:
    found = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?", name)
    return found is not None and found[1] != DATA.name and not Path(found[1]).is_dir()


def import_model(
    name: str, folder: Path, source: str, target: str, trainable: bool, pins: Path | None = None
) -> None:
    """Writes the model at a path or a Hugging Face name into `folder`, in our own format."""
    origin = download(name, pins) if is_hub_name(name) else Path(name)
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
        from pipeline.model.importers.marian import load_marian

        model, tokenizer, info = load_marian(origin, name, source, target)
        info.require_direction(source, target, name)
        save_model(folder, model, tokenizer, info)
    else:
        raise UserError(
            f"No model in {name}. Name a folder such as artifacts/model, a MarianMT folder, "
            "or a Hugging Face model such as Helsinki-NLP/opus-mt-en-de."
        )
