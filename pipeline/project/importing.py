"""Brings in a model that was made elsewhere: a parent, a teacher, a reverse model or a baseline."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from pipeline.errors import UserError
from pipeline.inference.manifest import CONFIG_FILE, ModelInfo
from pipeline.model.importers.hub import download
from pipeline.model.importers.published import require_directions
from pipeline.project.layout import DATA
from pipeline.text.directions import Direction, describe_directions, matching
from pipeline.text.tokenizers.loading import load_tokenizer

TRANSFORMERS_CONFIG_FILE = "config.json"
_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?")


def is_hub_name(name: str) -> bool:
    """Tells a Hugging Face name, OWNER/MODEL or OWNER/MODEL@REVISION, from a relative path."""
    match = _HUB_NAME.fullmatch(name)
    if match is None:
        return False
    return match["owner"] != DATA.name and not Path(match["owner"]).is_dir()


def is_model_folder(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file() or (path / TRANSFORMERS_CONFIG_FILE).is_file()


def import_model(
    name: str,
    folder: Path,
    wanted: Sequence[Direction],
    trainable: bool,
    pins: Path | None = None,
    every: bool = True,
) -> Path:
    """Writes the model at a path or a Hugging Face name into `folder`, in our own format.

    The model must have `every` wanted direction, or else at least one. The file `pins` keeps each
    Hugging Face model at the revision that was first downloaded. Returns the original's folder.
    """
    origin = download(name, pins) if is_hub_name(name) else Path(name)
    if (origin / CONFIG_FILE).is_file():
        _require_suitable(origin, name, wanted, trainable, every)
        folder.mkdir(parents=True)
        copy_model_files(origin, folder)
    elif (origin / TRANSFORMERS_CONFIG_FILE).is_file():
        _import_published(origin, name, folder, wanted, trainable, every)
    else:
        raise UserError(
            f"No model in {name}. Name a folder such as artifacts/model, one that `transformers` "
            "saved, or a Hugging Face model such as Helsinki-NLP/opus-mt-en-de."
        )
    return origin


def licence_of(model: Path) -> str | None:
    """Reads the licence that a model's manifest or its Hugging Face card names."""
    from huggingface_hub import metadata_load

    if (model / CONFIG_FILE).is_file():
        return ModelInfo.load(model).licence
    try:
        card = metadata_load(model / "README.md") or {}
    except Exception:  # the card is missing or malformed, and those errors share no base
        return None
    licence = card.get("license_name") or card.get("license")
    return str(licence) if licence else None


def copy_model_files(origin: Path, folder: Path) -> None:
    for path in origin.iterdir():
        if path.is_file():
            shutil.copyfile(path, folder / path.name)


def _require_suitable(
    origin: Path, name: str, wanted: Sequence[Direction], trainable: bool, every: bool
) -> None:
    info = ModelInfo.load(origin)
    if trainable and info.engine != "torch":
        raise UserError(f"{name} is an export, which cannot be trained. Use artifacts/model.")
    available = [direction for direction in wanted if matching(info.directions, *direction)]
    require_directions(
        name, f"from {describe_directions(info.directions)}", available, wanted, every
    )
    load_tokenizer(origin).require_size(info.config.vocab_size, name)


def _import_published(
    origin: Path, name: str, folder: Path, wanted: Sequence[Direction], trainable: bool, every: bool
) -> None:
    """A model that our Transformer cannot hold is converted, and can then only translate."""
    from pipeline.model.importers.conversion import convert
    from pipeline.model.importers.native import import_native, why_not_native
    from pipeline.model.importers.own_export import import_own_export, is_own_export

    if is_own_export(origin):
        import_own_export(origin, name, folder)
        _require_suitable(folder, name, wanted, trainable, every)
        return
    obstacle = why_not_native(origin)
    if not obstacle:
        import_native(origin, name, folder, wanted, trainable, every)
    elif trainable:
        raise UserError(f"{name} cannot be trained here: {obstacle}.")
    else:
        convert(origin, name, folder, wanted, every)
