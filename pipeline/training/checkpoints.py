"""Training state on disk. A failed save never harms the checkpoints before it."""

import io
import logging
import pickle
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from pipeline.device.memory import snapshot
from pipeline.errors import UserError
from pipeline.storage import atomic_file

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
KEPT = 2


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None

    def save(self, step: int, state: dict[str, Any]) -> None:
        """Returns once the state is copied. A thread writes it, and `wait` sees it on disk."""
        self.wait()
        self._writing = self._writer.submit(self._write, step, snapshot(state))

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, step: int, state: dict[str, Any]) -> None:
        # Serialized first, because torch.save hides a full disk behind an error of its own.
        serialized = io.BytesIO()
        torch.save({"format_version": FORMAT_VERSION, **state}, serialized)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with atomic_file(self.folder / f"step-{step:09d}.pt") as file:
                file.write(serialized.getbuffer())
        except OSError as error:
            log.warning("Could not save step %d (%s). Earlier checkpoints stand.", step, error)
            return
        for old in [*self._newest_first()[KEPT:], *self.folder.glob(".step-*.partial")]:
            old.unlink()

    def load_newest(self) -> dict[str, Any] | None:
        self.wait()
        for path in self._newest_first():
            state = _read(path)
            if state is None:
                log.warning("%s is damaged, so the checkpoint before it is used.", path)
                path.replace(path.with_name("damaged.pt"))
            elif state["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer nmtflow. Upgrade to resume it.")
            else:
                return state
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.pt"), reverse=True)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load does not check the checksums
                return None
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, ValueError, EOFError):
        return None
    return state
