"""What each of our processes does first, and how it starts another."""

import atexit
import gc
import os
import sys


def start_lightly() -> None:
    """Call before the heavy imports."""
    # Idle threads that spin for long cripple a shared machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    # Full collections, during imports and at exit, are half of what torch or MLflow costs.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)


def python_module(name: str, *arguments: object) -> list[str]:
    """With -P, or a user's own pipeline.py would shadow the package."""
    return [sys.executable, "-P", "-m", name, *map(str, arguments)]


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
