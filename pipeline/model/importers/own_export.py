"""Reads back what `nmtflow export huggingface` wrote, even if it has been trained since."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from pipeline.errors import UserError
from pipeline.inference.manifest import ModelInfo
from pipeline.model.files import save_model
from pipeline.model.importers.weights import Weights, read_config, read_weights, rename_weights
from pipeline.model.transformer import Transformer
from pipeline.storage import read_json
from pipeline.text.tokenizers.tokenizer import JointTokenizer

MANIFEST_KEY = "nmtflow"  # in config.json
PIECES_FILE = "nmtflow.spm"
FORMAT_VERSION = 1
# Half precision rounds the table of positions by less than this.
POSITION_TOLERANCE = 0.005
_DIRECTION_FIELDS = ("source", "target", "source_prefix", "target_prefix", "length_exponent")
_COMMON_FIELDS = ("max_source_tokens", "annotations", "licence")


def describe_for_import(info: ModelInfo) -> dict[str, Any]:
    """Gives what nmtflow needs to know of the model, and `transformers` does not."""
    return {
        "format_version": FORMAT_VERSION,
        **_fields_of(info, _COMMON_FIELDS),
        "directions": [_fields_of(one, _DIRECTION_FIELDS) for one in info.each_direction()],
    }


def _fields_of(info: ModelInfo, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(info, name) for name in names}


def is_own_export(origin: Path) -> bool:
    return MANIFEST_KEY in read_json(origin / "config.json")


def import_own_export(origin: Path, name: str, folder: Path) -> None:
    """Saves it in `folder` as the trained model that it was, with all of its directions."""
    if not (origin / PIECES_FILE).is_file():
        raise UserError(f"{name} has no {PIECES_FILE}. Copy it there from nmtflow's export.")
    try:
        hub_config = read_json(origin / "config.json")
        manifest = hub_config[MANIFEST_KEY]
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(f"{name} was exported by a newer nmtflow. Upgrade nmtflow.")
        model = _read_model(origin, name, hub_config)
        tokenizer = JointTokenizer((origin / PIECES_FILE).read_bytes())
        common = {field: manifest[field] for field in _COMMON_FIELDS}
        infos = [
            ModelInfo("torch", config=model.config, **common, **direction)
            for direction in manifest["directions"]
        ]
    except KeyError as key:
        raise UserError(f"Cannot load {name}: it has no {key}") from None
    except (OSError, RuntimeError, TypeError, ValueError, SafetensorError) as error:
        raise UserError(f"Cannot load {name}: {error}") from None
    tokenizer.require_size(model.config.vocab_size, name)
    save_model(folder, model, tokenizer, ModelInfo.joined(infos))


def _read_model(origin: Path, name: str, hub_config: dict[str, Any]) -> Transformer:
    config = read_config(hub_config, vocab_size=hub_config["vocab_size"])
    hub_weights = read_weights(origin)
    weights = rename_weights(hub_weights, config)
    # The export's linear layers have biases of zero, unless they were trained since.
    biases = [key for key in weights if key.endswith(".bias") and ".norm." not in key]
    if not any(weights[key].any() for key in biases):
        config = replace(config, biases=False)
        weights = {key: tensor for key, tensor in weights.items() if key not in biases}
    model = Transformer(config)
    model.load_state_dict(weights)
    _require_same_positions(hub_weights, model, name)
    return model


def _require_same_positions(hub_weights: Weights, model: Transformer, name: str) -> None:
    for stack in ("encoder", "decoder"):
        table = hub_weights[f"model.{stack}.embed_positions.weight"].float()
        if not torch.allclose(table, model.position_table, atol=POSITION_TOLERANCE):
            raise UserError(
                f"The position embeddings of {name} were trained after its export, and nmtflow's "
                "are fixed. Freeze `embed_positions` when you train it in transformers."
            )
