"""Measuring memory, running out of it, and moving batches into it."""

import gc
import resource
import sys
from collections.abc import Sequence

import torch
from torch import Tensor

MB = 1 << 20


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    # Only CUDA has an exception type for this; the other allocators raise RuntimeError.
    allocators = ("DefaultCPUAllocator", "MPS backend out of memory", "std::bad_alloc")
    return isinstance(error, RuntimeError) and any(name in str(error) for name in allocators)


def release_memory(device: torch.device) -> None:
    """Call outside the `except` block: the traceback keeps the failed tensors alive."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()


def peak_memory_mb(device: torch.device) -> float:
    """Of the GPU's tensors on CUDA; elsewhere of the whole process."""
    if device.type == "cuda":
        return float(torch.cuda.max_memory_allocated(device) / MB)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (MB if sys.platform == "darwin" else 1024)


def device_memory(device: torch.device) -> dict[str, float]:
    if device.type == "cuda":
        allocated, reserved = (
            torch.cuda.memory_allocated(device),
            torch.cuda.memory_reserved(device),
        )
    elif device.type == "mps":
        allocated = torch.mps.current_allocated_memory()
        reserved = torch.mps.driver_allocated_memory()
    else:
        return {}
    return {"gpu_allocated_mb": allocated / MB, "gpu_reserved_mb": reserved / MB}


class Parcel:
    """Tensors of one type joined in pinned memory, to cross to the device in one copy."""

    def __init__(self, tensors: Sequence[Tensor], device: torch.device) -> None:
        self._device = device
        self._shapes = [tensor.shape for tensor in tensors]
        self._joined = torch.cat([tensor.flatten() for tensor in tensors])
        if device.type == "cuda":
            with torch.cuda.device(device):  # a loader thread would otherwise wake GPU 0
                self._joined = self._joined.pin_memory()

    def send(self) -> list[Tensor]:
        joined = self._joined.to(self._device, non_blocking=self._device.type == "cuda")
        parts = joined.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
