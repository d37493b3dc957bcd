"""Translating in a process of its own, so that the memory measured is one model's alone."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from pipeline.text.directions import Direction
from pipeline.translation.loading import open_model
from pipeline.translation.translator import check_beam

Measured = tuple[list[str], dict[str, float]]


def translate_and_measure(
    folder: Path, direction: Direction, sources: list[str], beam: int, device: str
) -> Measured:
    check_beam(beam)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, folder, direction, sources, beam, device).result()


def _measure(
    folder: Path, direction: Direction, sources: list[str], beam: int, device: str
) -> Measured:
    model = open_model(folder, device).facing(*direction)
    model.texts(sources[:1], beam)  # warms up
    started = time.perf_counter()
    translations = model.texts(sources, beam)
    return translations, {
        "translation, sentences/s": len(sources) / (time.perf_counter() - started),
        "translation, host MB": psutil.Process().memory_info().rss / 2**20,
        "folder, MB": sum(file.stat().st_size for file in folder.iterdir()) / 1e6,
    }
