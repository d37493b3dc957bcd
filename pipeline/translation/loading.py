"""Opening a model folder with the engine it was saved for. Only that engine is imported."""

from pathlib import Path

from pipeline.decoding.engine import Engine
from pipeline.decoding.onnx_extra import importing_onnx
from pipeline.model.config import ModelInfo
from pipeline.process import usable_cores
from pipeline.translation.text_translation import TextTranslation
from pipeline.vocabulary.tokenizer import Tokenizer


def open_model(
    folder: Path, device: str = "auto", threads: int | None = None, precision: str = "auto"
) -> TextTranslation:
    """`precision` applies to a trained model on CUDA."""
    info, tokenizer = ModelInfo.load(folder), Tokenizer.load(folder)
    tokenizer.require_size(info.config.vocab_size, str(folder))
    cores = threads or usable_cores()
    engine: Engine
    if info.engine == "ctranslate2":
        from pipeline.decoding.ctranslate2_engine import CTranslate2Engine

        engine = CTranslate2Engine(folder, info.config, tokenizer, device, cores)
    elif info.engine == "onnx":
        with importing_onnx():
            from pipeline.decoding.onnx_engine import OnnxEngine

        engine = OnnxEngine(folder, info.config, tokenizer.unknown_id, device, cores)
    else:
        from pipeline.decoding.torch_engine import TorchEngine
        from pipeline.device.selection import select_device
        from pipeline.model.files import load_model

        chosen = select_device(device, threads)
        engine = TorchEngine(load_model(folder).to(chosen), tokenizer.unknown_id, precision)
    engine.length_exponent = info.length_exponent
    return TextTranslation(engine, tokenizer, info)
