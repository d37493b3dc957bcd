"""What a finished flow shows: scores, and a link to the MLflow run."""

import json
from pathlib import Path
from typing import Any

from flows.lock import SCRATCH

_MODELS = {"evaluate": "trained", "export": "INT8 export"}


def score_table(project: Path, stages: list[str]) -> list[dict[str, Any]]:
    """Only of stages that this flow brought up to date; other files may be stale."""
    scored = {s: _read(project / "metrics" / f"{s}.json") for s in _MODELS if s in stages}
    return [
        {
            "model": _MODELS[stage],
            "data": "synthetic" if scored["evaluate"]["synthetic"] else "test set",
            "BLEU": metrics["bleu"],
            "chrF": metrics["chrf"],
        }
        for stage, metrics in scored.items()
    ]


def mlflow_link(project: Path) -> str | None:
    key = _read(project / "artifacts/training/run.json")["key"]
    link = project / SCRATCH / "runs" / key / "link.txt"
    return link.read_text() if link.exists() else None


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
