"""Opening a model folder with the engine it was saved for. Only that engine is imported."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pipeline.decoding.engine import Engine
from pipeline.decoding.onnx_extra import importing_onnx
from pipeline.model.config import ModelInfo
from pipeline.model.importers.conversion import MANIFEST_FILE, read_prompts
from pipeline.process import usable_cores
from pipeline.text.directions import Direction
from pipeline.translation.text_translation import TextTranslation
from pipeline.vocabulary.tokenizer import Tokenizer

# Lines and a beam, to their translations.
Texts = Callable[[Sequence[str], int], list[str]]


def open_model(
    folder: Path, device: str = "auto", threads: int | None = None, precision: str = "auto"
) -> TextTranslation:
    """It faces in its first direction. `precision` applies to a trained model on CUDA."""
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
    return TextTranslation(engine, tokenizer, info)


def directions_in(folder: Path) -> list[Direction]:
    """Of one of our models, or a converted one."""
    is_converted = (folder / MANIFEST_FILE).exists()
    return list(read_prompts(folder)) if is_converted else ModelInfo.load(folder).directions


def open_any(
    folder: Path, device: str, threads: int | None, rounded: bool = False
) -> dict[Direction, Texts]:
    """One of our models, or a converted one, which runs in INT8 if it may be `rounded`."""
    if not (folder / MANIFEST_FILE).exists():
        return {m.info.direction: m.texts for m in open_model(folder, device, threads).each()}
    from pipeline.translation.converted import ConvertedModel

    precision = "int8" if rounded else "float32"
    model = ConvertedModel(folder, device, threads or usable_cores(), precision)
    return {d: partial(model.texts, prompt) for d, prompt in read_prompts(folder).items()}
