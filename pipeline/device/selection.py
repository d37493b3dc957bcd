"""Choosing the device, and saying why one is missing."""

import os
import platform
import re
from pathlib import Path

import torch

from pipeline.device.names import parse_device_name
from pipeline.device.nvml import driver_version
from pipeline.errors import UserError


def select_device(name: str = "auto", threads: int | None = None) -> torch.device:
    """CUDA, then MPS, then the CPU. A device that was asked for and is missing is an error."""
    if threads:
        torch.set_num_threads(threads)
    kind, index = parse_device_name(name)
    if kind == "auto":
        kind = next(kind for kind in ("cuda", "mps", "cpu") if not why_missing(kind))
    if reason := why_missing(kind):
        raise UserError(f"Device {name} is not available: {reason} Or choose the device `cpu`.")
    if kind != "cuda":
        return torch.device(kind)
    if index >= torch.cuda.device_count():
        raise UserError(
            f"Device {name} is not available: torch sees {torch.cuda.device_count()} GPU(s), "
            "numbered from 0."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def why_missing(kind: str) -> str | None:
    if kind == "cuda" and not torch.cuda.is_available():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return explain_missing_cuda(torch.version.cuda, driver_version(), visible)
    if kind == "mps" and not torch.backends.mps.is_available():
        return "MPS needs macOS on Apple silicon, and a torch built for it."
    return None


def explain_missing_cuda(built_for: str | None, driver: str | None, visible: str | None) -> str:
    if built_for is None:
        return f"torch {torch.__version__} is a CPU build. Install a CUDA build of torch."
    if driver is None:
        return "no NVIDIA driver answers. Install one, or give this container the GPU."
    if visible is not None:
        return f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU. Unset it."
    return f"driver {driver} finds no GPU that CUDA {built_for} can use. Update the driver."


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    if device.type == "mps":
        return "Apple GPU"
    cpu_info = Path("/proc/cpuinfo")
    model = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    return model[1] if model else platform.processor() or platform.machine()


def versions() -> dict[str, str]:
    return {
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda or "none",
        "driver": driver_version() or "none",
    }


def synchronize(device: torch.device) -> None:
    """Wait for queued work. Only for reading the clock."""
    if device.type in ("cuda", "mps"):
        torch.accelerator.synchronize(device)
