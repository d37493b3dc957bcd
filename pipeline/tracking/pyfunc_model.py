"""The export as an MLflow model. MLflow keeps a copy of this file, and runs it to load one."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class TranslationModel(PythonModel):
    def load_context(self, context: Any) -> None:
        from pipeline import Translator

        self._translator = Translator(context.artifacts["export"])

    def predict(self, context: Any, model_input: list[str], params: Any = None) -> list[str]:
        return self._translator.translate(model_input)


set_model(TranslationModel())
