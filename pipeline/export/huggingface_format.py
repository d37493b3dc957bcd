"""Writes a trained model's weights and settings as one of the models that `transformers` has.

Blenderbot has our layout: the norm before each branch, and a bias on the output. MarianMT, which
has the norm after, is for a model that was fine-tuned from one.
"""

from pathlib import Path
from typing import Any

import torch
import transformers

from pipeline.export.standalone import Original
from pipeline.inference.engines.engine import never_written_ids
from pipeline.inference.manifest import ModelConfig
from pipeline.model.importers.own_export import MANIFEST_KEY, describe_for_import
from pipeline.model.importers.weights import Weights, hub_names_of_modules
from pipeline.model.transformer import Transformer

BEAM = 5


def write_model(folder: Path, original: Original) -> None:
    config, unknown_id = original.info.config, original.tokenizer.unknown_id
    if config.pre_norm:
        hub_config = transformers.BlenderbotConfig(
            **_settings(config),
            pad_token_id=unknown_id,
            encoder_no_repeat_ngram_size=0,  # as a chat model, it would not repeat its input
        )
        setattr(hub_config, MANIFEST_KEY, describe_for_import(original.whole_info))
    else:
        hub_config = transformers.MarianConfig(
            **_settings(config),
            pad_token_id=config.start_id,
            share_encoder_decoder_embeddings=not config.own_source_embedding,
        )
    model = transformers.AutoModelForSeq2SeqLM.from_config(hub_config)
    model.load_state_dict(_hub_weights(original.transformer), strict=False)
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=config.start_id,
        eos_token_id=config.end_id,
        pad_token_id=hub_config.pad_token_id,
        max_length=config.max_positions,
        num_beams=BEAM,
        early_stopping=True,
        length_penalty=original.info.length_exponent,
        suppress_tokens=never_written_ids(config, unknown_id),
        begin_suppress_tokens=[config.end_id],
    )
    model.save_pretrained(folder)


def _settings(config: ModelConfig) -> dict[str, Any]:
    return {
        "vocab_size": config.vocab_size,
        "d_model": config.width,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "encoder_ffn_dim": config.feed_forward,
        "decoder_ffn_dim": config.feed_forward,
        "encoder_attention_heads": config.heads,
        "decoder_attention_heads": config.heads,
        "max_position_embeddings": config.max_positions,
        "activation_function": config.activation,
        "scale_embedding": True,
        "bos_token_id": config.start_id,
        "decoder_start_token_id": config.start_id,
        "eos_token_id": config.end_id,
        "forced_eos_token_id": None,
    }


def _hub_weights(model: Transformer) -> Weights:
    ours = model.state_dict()
    embedding = ours["embedding.weight"]
    weights = {
        "model.shared.weight": embedding,
        "model.encoder.embed_tokens.weight": model.encoder_embedding.weight,
        "model.decoder.embed_tokens.weight": embedding,
        "lm_head.weight": embedding,
        "model.encoder.embed_positions.weight": model.position_table,
        "model.decoder.embed_positions.weight": model.position_table,
        "final_logits_bias": ours["output_bias"][None],
    }
    for module, hub_modules in hub_names_of_modules(model.config).items():
        weight = ours[f"{module}.weight"]
        bias = ours.get(f"{module}.bias", torch.zeros(len(weight)))
        parts = len(hub_modules)
        for name, own_weight, own_bias in zip(
            hub_modules, weight.chunk(parts), bias.chunk(parts), strict=True
        ):
            weights[f"{name}.weight"] = own_weight
            weights[f"{name}.bias"] = own_bias
    return weights
