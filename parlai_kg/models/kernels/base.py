"""What every kernel needs: the compiler's settings, bf16 arrays, tanh, and torch's threads.

numba notices a change only in a kernel's own file, so delete `__pycache__` after a change to this one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic
from torch import Tensor

Array = np.ndarray
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_SETTINGS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
part = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_SETTINGS)
inlined = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True, **_SETTINGS)
kernel = numba.njit(cache=True, no_cfunc_wrapper=True, **_SETTINGS)
parallel_kernel = numba.njit(cache=True, no_cfunc_wrapper=True, parallel=True, **_SETTINGS)

_running = threading.RLock()


@contextmanager
def threads() -> Iterator[None]:
    """Parallel kernels run inside this: on as many threads as torch has, and one at a time, as some pools demand."""
    with _running:
        count = torch.get_num_threads()
        numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != count:  # The two share OpenMP, whose count numba sets when its pool starts.
            torch.set_num_threads(count)
        yield


def array(tensor: Tensor) -> Array:
    """The same memory. numpy has no bf16, so that comes as its bits, for `wide` and `narrow`."""
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor.detach()).numpy()


@intrinsic
def wide(_: Any, element: Any) -> Any:
    """An element of an `array`, as fp32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if element == numba.float32:
            return arguments[0]
        word = ir.IntType(32)
        return builder.bitcast(builder.shl(builder.zext(arguments[0], word), word(16)), ir.FloatType())

    return numba.float32(element), emit


@intrinsic
def narrow(_: Any, value: Any, target: Any) -> Any:
    """An fp32 `value` as an element of `target`, rounded to the nearest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if target.dtype == numba.float32:
            return arguments[0]
        word = ir.IntType(32)
        bits = builder.add(builder.bitcast(arguments[0], word), word(0x8000))
        return builder.trunc(builder.lshr(bits, word(16)), ir.IntType(16))

    return target.dtype(numba.float32, target), emit


@intrinsic
def full_vectors(_: Any) -> Any:
    """Lets the calling function's loops use 512-bit registers. LLVM otherwise keeps to 256 on Intel's processors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own `add` knows no strings.
        return context.get_dummy_value()

    return numba.none(), emit


@inlined
def tanh(x: Any) -> Any:
    """A minimax rational function, as good as fp32 allows. The C library's tanh does not vectorise."""
    f = np.float32
    x = f(8) if x > f(8) else x
    x = f(-8) if x < f(-8) else x
    s = x * x
    above = (((f(1.52923919e-8) * s + f(2.19390788e-5)) * s + f(3.5743107e-3)) * s + f(0.134467931)) * s + ONE
    below = (((f(8.54766756e-7) * s + f(3.41571423e-4)) * s + f(2.61747939e-2)) * s + f(0.467801224)) * s + ONE
    return x * above / below


@inlined
def sigmoid(x: Any) -> Any:
    return HALF + HALF * tanh(HALF * x)
