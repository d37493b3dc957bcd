"""Keeping a server on whichever version an address such as `@champion` stands for."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.export.examples import run_examples
from pipeline.serving.offer import Offer
from pipeline.serving.service import Service
from pipeline.tracking.addresses import open_registry

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2

Load = Callable[[Path], Offer]


class Follower:
    def __init__(self, address: str) -> None:
        self._address, self._registry = address, open_registry()
        self._tried = self._registry.find(address)
        self.folder, self.serving = self._registry.export(self._tried), _name(self._tried)
        self.refused: str | None = None

    def start(self, service: Service, load: Load) -> None:
        log.info("Serving %s.", self.serving)
        threading.Thread(target=self._follow, args=[service, load], daemon=True).start()

    def _follow(self, service: Service, load: Load) -> None:
        trouble = None
        while True:
            time.sleep(INTERVAL_SECONDS)
            try:
                if (version := self._registry.find(self._address)).source != self._tried.source:
                    self._switch(service, load, version, self._registry.export(version))
                trouble = None
            except (UserError, OSError) as error:  # asked again, since it may pass
                if trouble != (trouble := str(error)):
                    log.warning("Staying on %s: %s", self.serving, error)

    def _switch(self, service: Service, load: Load, version: Any, folder: Path) -> None:
        self._tried, self.refused = version, None
        try:
            service.replace(checked(load, folder))
        except Exception as error:  # whatever is wrong with it, the old model still works
            self.refused = _name(version)
            log.warning("Staying on %s, not %s: %s", self.serving, self.refused, error)
        else:
            self.serving = _name(version)
            log.info("Now serving %s.", self.serving)


def checked(load: Load, folder: Path) -> Offer:
    offer = load(folder)
    for served in offer.values():
        outcomes, passed = run_examples(folder, served.model)
        if not passed:
            wrong = sum(outcome.got != outcome.expected for outcome in outcomes)
            raise UserError(
                f"The model fails its check: {wrong} of {len(outcomes)} examples differ."
            )
    return offer


def describe(followers: Sequence[Follower]) -> dict[str, str]:
    """For /health."""
    found = {
        "model": [f.serving for f in followers],
        "refused": [f.refused or "" for f in followers],
    }
    return {key: ", ".join(filter(None, names)) for key, names in found.items() if any(names)}


def _name(version: Any) -> str:
    return f"models:/{version.name}/{version.version}"
