"""The CPU kernel in unpadded_attention.cpp, built for this processor and made a torch operator.

Queries are [tokens, width]. Keys and values lie side by side, as [tokens, 2 * width].
"""

import ctypes
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

# Tuned for Zen, GCC loads each operand of a product four times, and is a third slower.
_FLAGS = ["-std=gnu++17", "-O3", "-march=native", "-mtune=generic", "-fopenmp", "-shared", "-fPIC"]
_COUNTS = ("sentences", "longest", "heads", "head_width", "causal", "bf16", "threads")


class _Rows(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("row_bytes", ctypes.c_long))


class _Batch(ctypes.Structure):
    _fields_ = (
        ("query_offsets", ctypes.c_void_p),
        ("key_offsets", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in _COUNTS),
    )


@cache
def build_kernel(compiler: str) -> ctypes.CDLL:
    with TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), Path(folder, "attention.so")
        done = subprocess.run([compiler, *_FLAGS, source, "-o", library], capture_output=True)
        if done.returncode:
            raise OSError(f"{compiler} failed: {done.stderr.decode(errors='replace').strip()}")
        return ctypes.CDLL(str(library))


def cpp_compiler() -> str:
    """The one that torch.compile takes."""
    return os.environ.get("CXX", "g++")


def _run(name: str, tensors: list[Tensor], *layout: Any) -> None:
    query_offsets, key_offsets, longest, heads, causal = layout
    counts = len(query_offsets) - 1, longest, heads, tensors[0].shape[1] // heads, causal
    bf16, threads = tensors[0].dtype == torch.bfloat16, torch.get_num_threads()
    batch = _Batch(query_offsets.data_ptr(), key_offsets.data_ptr(), *counts, bf16, threads)
    tensors = [x if x.stride(1) == 1 else x.contiguous() for x in tensors]
    rows = (_Rows(x.data_ptr(), x.stride(0) * x.itemsize) for x in tensors)
    getattr(build_kernel(cpp_compiler()), name)(ctypes.byref(batch), *rows)


def _like(*tensors: Tensor) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in tensors]


def _forward(query: Tensor, key_value: Tensor, *layout: Any) -> Tensor:
    (context,) = _like(query)
    _run("forward", [query, key_value, context], *layout)
    return context


def _backward(query: Tensor, key_value: Tensor, d_context: Tensor, *layout: Any) -> list[Tensor]:
    gradients = _like(query, key_value)
    _run("backward", [query, key_value, d_context, *gradients], *layout)
    return gradients


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.sizes = inputs[4:]


def _differentiate(ctx: Any, d_context: Tensor) -> tuple[Tensor | None, ...]:
    query, key_value, *offsets = ctx.saved_tensors
    backward = torch.ops.nmtflow.attend_backward
    return *backward(query, key_value, d_context, *offsets, *ctx.sizes), *[None] * 5


_INPUTS = "Tensor query, Tensor key_value"
_LAYOUT = "Tensor query_offsets, Tensor key_offsets, int longest, int heads, bool causal"
_library = torch.library.Library("nmtflow", "DEF")
_library.define(f"attend({_INPUTS}, {_LAYOUT}) -> Tensor")
_library.define(f"attend_backward({_INPUTS}, Tensor d_context, {_LAYOUT}) -> Tensor[]")
_library.impl("attend", _forward, "CPU")
_library.impl("attend_backward", _backward, "CPU")
_library.impl("attend", lambda query, *_: _like(query)[0], "Meta")
_library.impl("attend_backward", lambda *inputs: _like(*inputs[:2]), "Meta")
torch.library.register_autograd("nmtflow::attend", _differentiate, setup_context=_remember)


def attend_on_cpu(query: Tensor, key_value: Tensor, *layout: Any) -> Tensor:
    """`layout` is each side's int32 offsets, the longest sentence, the heads, and `causal`."""
    dtype = torch.bfloat16 if query.dtype == torch.bfloat16 else torch.float32
    context: Tensor = torch.ops.nmtflow.attend(query.to(dtype), key_value.to(dtype), *layout)
    return context.to(query.dtype)
