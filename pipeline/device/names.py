"""Device names and core counts, for code that must not import torch."""

import os
import re

from pipeline.errors import UserError


def parse_device_name(name: str) -> tuple[str, int]:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"Unknown device {name!r}. Use auto, cpu, mps, cuda or cuda:N.")
    kind, _, index = name.partition(":")
    return kind, int(index or 0)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit_thread_spinning() -> None:
    """Call before importing torch. Idle threads that spin for long cripple a shared machine."""
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
