"""The export as an MLflow model. MLflow keeps a copy of this file, and runs it to load one."""

from functools import cache, partial
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class TranslationModel(PythonModel):
    def load_context(self, context: Any) -> None:
        from pipeline import Translator

        self._open = cache(partial(Translator, context.artifacts["export"]))

    def predict(self, context: Any, model_input: list[str], params: Any = None) -> list[str]:
        """`params` may name a `source` and a `target`."""
        languages = {side: (params or {}).get(side) or None for side in ("source", "target")}
        return self._open(**languages).translate(model_input)


set_model(TranslationModel())
