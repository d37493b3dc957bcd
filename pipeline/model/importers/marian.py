"""Loading an OPUS-MT (MarianMT) folder, as `transformers` saves it, into our own Transformer."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from pipeline.errors import UserError
from pipeline.model.config import ModelConfig, ModelInfo
from pipeline.model.transformer import Transformer
from pipeline.storage import read_json
from pipeline.vocabulary.tokenizer import MarianTokenizer

MAX_SOURCE_TOKENS = 256

# Our modules of a layer, each with those of theirs that it joins.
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
_EMBEDDING_NAMES = ("model.shared.weight", "model.encoder.embed_tokens.weight", "lm_head.weight")


def load_marian(
    folder: Path, name: str, source: str, target: str
) -> tuple[Transformer, MarianTokenizer, ModelInfo]:
    """`source` and `target` are taken on trust where the folder names no languages."""
    try:
        config = _read_config(read_json(folder / "config.json"), name)
        tokenizer, model = MarianTokenizer(folder), Transformer(config)
        if tokenizer.size != config.vocab_size or (tokenizer.start_id, tokenizer.end_id) != (
            config.start_id,
            config.end_id,
        ):
            raise UserError(f"The vocab.json of {name} does not belong to its config.json.")
        model.load_state_dict(_rename(_read_weights(folder), config))
    except (KeyError, OSError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"Cannot load {name} as a MarianMT model: {cause}") from None
    if any(piece.startswith(">>") and piece.endswith("<<") for piece in tokenizer.pieces):
        raise UserError(f"{name} has several target languages. Choose a model with one.")
    named = folder / "tokenizer_config.json"
    tags = read_json(named) if named.exists() else {}
    source, target = tags.get("source_lang") or source, tags.get("target_lang") or target
    longest = min(MAX_SOURCE_TOKENS, config.max_positions)
    return model.eval(), tokenizer, ModelInfo("torch", source, target, longest, config)


def _read_config(theirs: Mapping[str, Any], name: str) -> ModelConfig:
    if theirs.get("model_type") != "marian":
        raise UserError(f"{name} is neither an nmtflow model nor a MarianMT model.")
    needs = {
        "one vocabulary for both languages": theirs.get("share_encoder_decoder_embeddings", True)
        and theirs.get("tie_word_embeddings", True),
        "scaled embeddings": theirs["scale_embedding"],
        "swish or ReLU": theirs["activation_function"] in ("swish", "silu", "relu"),
        "encoder and decoder layers of one size": all(
            theirs[f"encoder_{part}"] == theirs[f"decoder_{part}"]
            for part in ("ffn_dim", "attention_heads")
        ),
    }
    if unmet := [need for need, met in needs.items() if not met]:
        raise UserError(f"{name} differs from OPUS-MT's models: nmtflow needs {unmet[0]}.")
    return ModelConfig(
        encoder_layers=theirs["encoder_layers"],
        decoder_layers=theirs["decoder_layers"],
        width=theirs["d_model"],
        feed_forward=theirs["encoder_ffn_dim"],
        heads=theirs["encoder_attention_heads"],
        vocab_size=theirs["vocab_size"],
        start_id=theirs["decoder_start_token_id"],
        end_id=theirs["eos_token_id"],
        max_positions=theirs["max_position_embeddings"],
        pre_norm=False,
        biases=True,
        activation="relu" if theirs["activation_function"] == "relu" else "swish",
    )


def _read_weights(folder: Path) -> Mapping[str, Tensor]:
    if (folder / "model.safetensors").exists():
        return load_file(folder / "model.safetensors")
    weights: dict[str, Tensor] = torch.load(folder / "pytorch_model.bin", "cpu", weights_only=True)
    return weights


def _rename(theirs: Mapping[str, Tensor], config: ModelConfig) -> dict[str, Tensor]:
    embedding = next((name for name in _EMBEDDING_NAMES if name in theirs), _EMBEDDING_NAMES[0])
    ours = {"embedding.weight": theirs[embedding], "output_bias": theirs["final_logits_bias"][0]}
    for stack, layers, modules in (
        ("encoder", config.encoder_layers, _ENCODER_LAYER),
        ("decoder", config.decoder_layers, _DECODER_LAYER),
    ):
        for layer in (f"{stack}.layers.{number}" for number in range(layers)):
            for module, parts in modules.items():
                for kind in ("weight", "bias"):
                    tensors = [theirs[f"model.{layer}.{part}.{kind}"] for part in parts]
                    ours[f"{layer}.{module}.{kind}"] = torch.cat(tensors)
    return ours
