"""Reads the shape and the weights of MarianMT, M2M100 and Blenderbot, which are named alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from pipeline.inference.manifest import ModelConfig
from pipeline.storage import read_json

# Each of our modules is made by joining these modules of the published layer.
_ENCODER_LAYER = {
    "attention.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attention.output": ["self_attn.out_proj"],
    "around_attention.norm": ["self_attn_layer_norm"],
    "feed_forward.expand": ["fc1"],
    "feed_forward.output": ["fc2"],
    "around_feed_forward.norm": ["final_layer_norm"],
}
_DECODER_LAYER = _ENCODER_LAYER | {
    "cross_attention.query": ["encoder_attn.q_proj"],
    "cross_attention.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.output": ["encoder_attn.out_proj"],
    "around_cross_attention.norm": ["encoder_attn_layer_norm"],
}
# Tied matrices are saved once, under any of their names.
_TARGET_EMBEDDINGS = ["model.decoder.embed_tokens.weight", "lm_head.weight", "model.shared.weight"]
SOURCE_EMBEDDING = "model.encoder.embed_tokens.weight"

Weights = dict[str, Tensor]


def unmet_requirement(hub_config: Mapping[str, Any]) -> str | None:
    """Returns the first thing that our Transformer needs and the published model lacks."""
    if not hub_config.get("tie_word_embeddings", True):
        return "the output layer tied to the embeddings"
    if not hub_config.get("scale_embedding"):
        return "scaled embeddings"
    if hub_config.get("activation_function") not in ("swish", "silu", "relu"):
        return "swish or ReLU"
    for size in ("ffn_dim", "attention_heads"):
        if hub_config.get(f"encoder_{size}") != hub_config.get(f"decoder_{size}"):
            return "encoder and decoder layers of one size"
    return None


def read_config(hub_config: Mapping[str, Any], **family_settings: Any) -> ModelConfig:
    """`family_settings` are the fields in which Marian and M2M100 differ."""
    return ModelConfig(
        start_id=hub_config["decoder_start_token_id"],
        end_id=hub_config["eos_token_id"],
        encoder_layers=hub_config["encoder_layers"],
        decoder_layers=hub_config["decoder_layers"],
        width=hub_config["d_model"],
        feed_forward=hub_config["encoder_ffn_dim"],
        heads=hub_config["encoder_attention_heads"],
        max_positions=hub_config["max_position_embeddings"],
        biases=True,
        activation="relu" if hub_config["activation_function"] == "relu" else "swish",
        **family_settings,
    )


def read_weights(folder: Path) -> Weights:
    has_safetensors = any(folder.glob("model*.safetensors"))
    file_name = "model.safetensors" if has_safetensors else "pytorch_model.bin"
    weights: Weights = {}
    for path in _weight_files(folder, file_name):
        if has_safetensors:
            weights.update(load_file(path))
        else:
            weights.update(torch.load(path, map_location="cpu", weights_only=True))
    return weights


def _weight_files(folder: Path, file_name: str) -> list[Path]:
    """The weights are in one file, or in the several that its index lists."""
    index = folder / f"{file_name}.index.json"
    if not index.exists():
        return [folder / file_name]
    shards = set(read_json(index)["weight_map"].values())
    return [folder / shard for shard in sorted(shards)]


def rename_weights(hub_weights: Weights, config: ModelConfig) -> Weights:
    """Returns the weights under the names that our Transformer gives them."""
    embedding = _target_embedding(hub_weights)
    if "final_logits_bias" in hub_weights:
        output_bias = hub_weights["final_logits_bias"][0]  # it is saved as a matrix of one row
    else:
        output_bias = torch.zeros(len(embedding))
    weights = {"embedding.weight": embedding, "output_bias": output_bias}
    for module, hub_modules in hub_names_of_modules(config).items():
        for kind in ("weight", "bias"):
            parts = [hub_weights[f"{hub_module}.{kind}"] for hub_module in hub_modules]
            weights[f"{module}.{kind}"] = torch.cat(parts)
    return weights


def _target_embedding(hub_weights: Weights) -> Tensor:
    for name in _TARGET_EMBEDDINGS:
        if name in hub_weights:
            return hub_weights[name]
    return hub_weights[SOURCE_EMBEDDING]


def hub_names_of_modules(config: ModelConfig) -> dict[str, list[str]]:
    """Maps each of our modules with a weight and a bias to the published ones that it joins."""
    names = {}
    stacks = [
        ("encoder", config.encoder_layers, _ENCODER_LAYER),
        ("decoder", config.decoder_layers, _DECODER_LAYER),
    ]
    for stack, layers, modules in stacks:
        if config.pre_norm:
            names[f"{stack}.norm"] = [f"model.{stack}.layer_norm"]
        for number in range(layers):
            layer = f"{stack}.layers.{number}"
            for module, hub_modules in modules.items():
                names[f"{layer}.{module}"] = [f"model.{layer}.{part}" for part in hub_modules]
    return names
