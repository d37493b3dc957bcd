"""A trained model, as the exports for other programs take it outside a project."""

from pipeline.export.standalone import Original
from pipeline.inference.manifest import ModelInfo


def open_original(folder, source=None, target=None):
    info = ModelInfo.load(folder)
    return Original.open(folder, info, info.for_direction(source, target, "It"), None, None)
