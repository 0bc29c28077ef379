"""Matrix products, and what it takes for them to be fast on a CPU.

oneDNN compiles a routine for each new shape and keeps it, so the rows of a product are padded to `rounded` counts.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from parlai_kg.models.precision import working_type

Packed = Callable[[Tensor], Tensor]

LARGE = 2**22
"""Multiplications, under which a call to oneDNN costs more than it saves."""


def rounded(count: int) -> int:
    """Up to a multiple of 4, with at most eight sizes between a power of two and the next."""
    unit = 1 << max(count.bit_length() - 4, 2)
    return -(-count // unit) * unit


def padded(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """(count, size), as `dtype`, with rows of zeros up to the `rounded` count."""
    extra = rounded(len(rows)) - len(rows)
    return functional.pad(rows.to(dtype), (0, 0, 0, extra)) if extra else rows.to(dtype)


def _multiply(left: Tensor, right: Tensor, bias: Tensor | None, out: Tensor | None) -> Tensor:
    out = left.new_empty(left.shape[0], right.shape[1]) if out is None else out  # With `out`, autocast stays away.
    return torch.mm(left, right, out=out) if bias is None else torch.addmm(bias, left, right, out=out)


def _by_onednn(left: Tensor, right: Tensor, bias: Tensor | None, out: Tensor | None) -> Tensor:
    """torch gives an fp32 product to oneDNN only with leave to round it to bf16, which oneDNN uses only with AMX."""
    setting: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, setting.fp32_precision = setting.fp32_precision, "bf16"
    try:
        return _multiply(left, right, bias, out)
    finally:
        setting.fp32_precision = before


@cache
def _onednn_serves_fp32() -> bool:
    """True on AMD's Zen 4 and later, where it is twice as fast as MKL. The probe makes sure that nothing is rounded."""
    if not hasattr(torch.backends.mkldnn, "matmul") or torch.cpu._is_amx_tile_supported():
        return False
    probe = torch.full((256, 256), 1 + 2**-20)
    return torch.cpu._is_avx512_bf16_supported() and _by_onednn(probe, torch.eye(256), None, None).equal(probe)


@cache
def _onednn_serves_bf16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`left @ right + bias` on a CPU, in their own type and with no gradient."""
    if left.dtype == torch.float and left.numel() * right.shape[1] >= LARGE and _onednn_serves_fp32():
        return _by_onednn(left, right, bias, out)
    if left.dtype == torch.bfloat16 and not _onednn_serves_bf16():  # The same sums, sooner than by torch's own loops.
        wide = _multiply(left.float(), right.float(), None if bias is None else bias.float(), None)
        return wide.bfloat16() if out is None else out.copy_(wide)
    return _multiply(left, right, bias, out)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        dtype = working_type(rows.device)
        inputs, weight = padded(rows, dtype), weight.to(dtype)
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight.T, None if bias is None else bias.to(dtype))[: len(rows)]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        (inputs, weight), (for_rows, _, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        whole = padded(grad, inputs.dtype)
        by_rows = product(whole, weight)[: len(grad)] if for_rows else None
        return by_rows, product(whole.T, inputs), grad.sum(0) if for_bias else None


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's, for any number of rows. It has no second derivative."""
    if not inputs.is_cpu or inputs.numel() * len(weight) < LARGE:
        return functional.linear(inputs, weight, bias)
    return _Linear.apply(inputs.flatten(0, -2), weight, bias).unflatten(0, inputs.shape[:-1])


class Linear(torch.nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def halves_serve() -> bool:
    """Whether torch has FBGEMM, which multiplies by fp16 weights in fp32. It is built for x86 alone."""
    return torch.backends.quantized.engine in ("x86", "fbgemm")


def packed(weight: Tensor, bias: Tensor | None = None, halved: bool = False) -> Packed:
    """A linear layer with no gradient. Its weight is laid out once, where the library would do so at every product.

    A step of the search has few rows, so it takes as long as reading the weights does. `halved` keeps them in fp16.
    """
    if not weight.is_cpu:
        return lambda inputs: functional.linear(inputs, weight, bias)
    if halved:
        halves = torch.ops.quantized.linear_prepack_fp16(weight.detach(), None if bias is None else bias.detach())
        return lambda inputs: torch.ops.quantized.linear_dynamic_fp16(inputs, halves)
    if torch.backends.mkldnn.is_available() and (weight.dtype == torch.float or _onednn_serves_bf16()):
        blocks = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, blocks, bias, "none", [], "")
    return lambda inputs: product(inputs, weight.T, bias)


class Halving(torch.nn.Module):
    """A layer that a search reads whole at every step."""

    halved = False
    """For `packed`. Set it before the layer's first use."""
