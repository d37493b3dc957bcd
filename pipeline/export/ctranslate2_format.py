"""Writing a trained model as a CTranslate2 model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, LayerSpec, TransformerSpec
from numpy.typing import NDArray
from torch import Tensor, nn

from pipeline.inference.engines.engine import never_written_ids
from pipeline.inference.manifest import ModelInfo
from pipeline.model.transformer import DecoderLayer, Transformer
from pipeline.text.tokenizers.tokenizer import Tokenizer

BANNED_BIAS = -1e4
# This is not 127, because CPUs without VNNI add two byte products in 16 bits, where larger weights
# would overflow.
_LARGEST_INTEGER = 64


def write_ctranslate2(
    folder: Path, model: Transformer, tokenizer: Tokenizer, info: ModelInfo, quantization: str
) -> None:
    """Writes a folder that nmtflow can translate with. `quantization` is "int8" or "float32"."""
    write_weights(folder, model, tokenizer, quantization)
    tokenizer.save(folder)
    replace(info, engine="ctranslate2").save(folder)


def write_weights(
    folder: Path, model: Transformer, tokenizer: Tokenizer, quantization: str
) -> None:
    """Writes only the files that CTranslate2 itself reads."""
    spec = _build_spec(model, tokenizer)
    if quantization == "int8":
        _quantize(spec)
    spec.validate()
    spec.optimize()
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))


def _build_spec(model: Transformer, tokenizer: Tokenizer) -> Any:
    """A spec is CTranslate2's description of a model: a tree of layers that hold the weights."""
    config = model.config
    spec = TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.pre_norm,
        activation=Activation.RELU if config.activation == "relu" else Activation.SWISH,
    )
    _copy_embeddings(spec, model, tokenizer)
    _copy_stack(spec.encoder, model.encoder, model.position_table)
    _copy_stack(spec.decoder, model.decoder, model.position_table)

    pieces = tokenizer.pieces
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-5
    spec.config.bos_token = pieces[config.start_id]
    spec.config.decoder_start_token = pieces[config.start_id]
    return spec


def _quantize(spec: Any) -> None:
    """Rounds every matrix under `spec` to whole numbers, with a scale for each row."""
    if hasattr(spec, "weight_scale"):
        row_maxima = np.abs(spec.weight).max(axis=1)
        spec.weight_scale = _LARGEST_INTEGER / np.where(row_maxima > 0, row_maxima, 1)
        spec.weight = np.rint(spec.weight * spec.weight_scale[:, None]).astype(np.int8)
    for attribute in vars(spec).values():
        children = attribute if isinstance(attribute, list) else [attribute]
        for child in children:
            if isinstance(child, LayerSpec):
                _quantize(child)


def _copy_embeddings(spec: Any, model: Transformer, tokenizer: Tokenizer) -> None:
    spec.encoder.embeddings[0].weight = _array(model.encoder_embedding.weight)
    target_embedding = _array(model.embedding.weight)
    spec.decoder.embeddings.weight = target_embedding
    spec.decoder.projection.weight = target_embedding
    # The torch engine bans these ids as it decodes; here the ban is part of the model.
    output_bias = _array(model.output_bias)
    output_bias[never_written_ids(model.config, tokenizer.unknown_id)] = BANNED_BIAS
    spec.decoder.projection.bias = output_bias


def _copy_stack(spec: Any, stack: Any, position_table: Tensor) -> None:
    """Copies the encoder or the decoder."""
    spec.position_encodings.encodings = _array(position_table)
    if isinstance(stack.norm, nn.LayerNorm):
        _copy_norm(spec.layer_norm, stack.norm)
    for layer_spec, layer in zip(spec.layer, stack, strict=True):
        _copy_layer(layer_spec, layer)


def _copy_layer(spec: Any, layer: Any) -> None:
    attention = layer.attention
    _copy_norm(spec.self_attention.layer_norm, layer.around_attention.norm)
    _copy_linears(spec.self_attention.linear, [attention.query_key_value, attention.output])

    feed_forward = layer.feed_forward
    _copy_norm(spec.ffn.layer_norm, layer.around_feed_forward.norm)
    _copy_linears(
        [spec.ffn.linear_0, spec.ffn.linear_1], [feed_forward.expand, feed_forward.output]
    )

    if isinstance(layer, DecoderLayer):
        cross = layer.cross_attention
        _copy_norm(spec.attention.layer_norm, layer.around_cross_attention.norm)
        _copy_linears(spec.attention.linear, [cross.query, cross.key_value, cross.output])


def _copy_linears(specs: list[Any], linears: list[nn.Linear]) -> None:
    for spec, linear in zip(specs, linears, strict=True):
        spec.weight = _array(linear.weight)
        if linear.bias is not None:
            spec.bias = _array(linear.bias)


def _copy_norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma = _array(norm.weight)
    spec.beta = _array(norm.bias)


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return np.array(tensor.numpy(force=True), np.float32)
