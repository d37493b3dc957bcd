"""The environment that DVC, Prefect and the stages run in."""

import os
import sys
from pathlib import Path

TELEMETRY_OFF = {
    "DO_NOT_TRACK": "true",
    "DVC_NO_ANALYTICS": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def switch_telemetry_off() -> None:
    """Call before importing Prefect. A user's own values win."""
    for name, value in TELEMETRY_OFF.items():
        os.environ.setdefault(name, value)


def child_environment() -> dict[str, str]:
    environment = TELEMETRY_OFF | os.environ | {"PYTHONUNBUFFERED": "1"}
    # dvc.yaml says `python`, which must be this one even if its environment is not activated.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    environment.pop("DVC_ROOT", None)  # DVC would keep one inherited from another project
    return environment


def python_module(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", name, *arguments]
