"""Keeping a server on whichever version an address such as `@champion` stands for."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.export.examples import run_examples
from pipeline.serving.service import Service
from pipeline.tracking.addresses import open_registry
from pipeline.translation.translator import Translator

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2

Load = Callable[[Path], Translator]


class Follower:
    def __init__(self, address: str, load: Load) -> None:
        self._address, self._load, self._registry = address, load, open_registry()
        self._tried = self._registry.find(address)
        self.translator = self._checked(self._registry.export(self._tried))

    def start(self, service: Service) -> None:
        service.status["model"] = _name(self._tried)
        log.info("Serving %s.", _name(self._tried))
        threading.Thread(target=self._follow, args=[service], daemon=True).start()

    def _follow(self, service: Service) -> None:
        trouble = None
        while True:
            time.sleep(INTERVAL_SECONDS)
            try:
                if (version := self._registry.find(self._address)).source != self._tried.source:
                    self._switch(service, version, self._registry.export(version))
                trouble = None
            except (UserError, OSError) as error:  # asked again, since it may pass
                if trouble != (trouble := str(error)):
                    log.warning("Staying on %s: %s", service.status["model"], error)

    def _switch(self, service: Service, version: Any, folder: Path) -> None:
        self._tried, old = version, self.translator
        service.status.pop("refused", None)
        try:
            new = self._checked(folder)
            new._model.info.require_direction(old.source, old.target, "It")
        except Exception as error:  # whatever is wrong with it, the old model still works
            service.status["refused"] = _name(version)
            log.warning("Staying on %s, not %s: %s", service.status["model"], _name(version), error)
            return
        self.translator = new
        service.replace_model(new._model)
        service.status["model"] = _name(version)
        log.info("Now serving %s.", _name(version))

    def _checked(self, folder: Path) -> Translator:
        outcomes, passed = run_examples(folder, (translator := self._load(folder))._model)
        if not passed:
            wrong = sum(outcome.got != outcome.expected for outcome in outcomes)
            raise UserError(
                f"The model fails its check: {wrong} of {len(outcomes)} examples differ."
            )
        return translator


def _name(version: Any) -> str:
    return f"models:/{version.name}/{version.version}"
