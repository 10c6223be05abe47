"""The oneDNN operators that are internal to torch, each behind a check.

A build may lack them, as those for Arm Macs do, and a release may change them. Each is tried once on a small problem,
and is used only if it gives the right answer.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.errors import is_out_of_memory
from qgcore.progress import log

Result = TypeVar("Result")


class Activation(NamedTuple):
    """An activation function, as torch and as oneDNN know it."""

    module: nn.Module
    onednn_name: str
    onednn_algorithm: str = ""


ACTIVATIONS = {
    "none": Activation(nn.Identity(), "none"),
    "relu": Activation(nn.ReLU(), "relu"),
    "gelu": Activation(nn.GELU("tanh"), "gelu", "tanh"),
    "exact_gelu": Activation(nn.GELU(), "gelu", "none"),
    "silu": Activation(nn.SiLU(), "swish"),
}
INT8_LEVELS = 127  # steps on each side of zero
ZERO_POINT = 128  # the unsigned byte that stands for zero
_TYPICAL_ROWS = 256  # a hint for the layout of the weights


def _limit_kernel_caches() -> None:
    """Keep fewer compiled kernels than the usual 1,024, which add up to 500 MB. It must come before the first kernel.

    Only packing a weight does so. Training in floating point packs none, and is slower without the other kernels.
    """
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "128")


def cpu_features() -> set[str]:
    """Return the processor's features, such as avx2 and amx_bf16, or none if torch cannot tell."""
    return _attempt(lambda: {name for name, has in torch.cpu.get_capabilities().items() if has}) or set()


def has_bfloat16() -> bool:
    """Tell whether oneDNN can use bfloat16. It cannot if ONEDNN_MAX_CPU_ISA caps the processor below AVX-512."""
    return bool(_attempt(lambda: torch.ops.mkldnn._is_mkldnn_bf16_supported()))


def pack_weight(weight: Tensor) -> Tensor:
    """Lay a weight matrix out for `linear`."""
    _limit_kernel_caches()
    return torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)


def linear(x: Tensor, packed: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    """Compute activation(x Wᵀ + b), with W from `pack_weight`."""
    _, name, algorithm = ACTIVATIONS[activation]
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, name, [], algorithm)


@cache
def has_linear(dtype: torch.dtype, activation: str) -> bool:
    """Tell whether `pack_weight` and `linear` work in this precision and with this activation."""
    weight = torch.linspace(-1, 1, 128).view(16, 8)
    bias = torch.linspace(-1, 2, 16)
    x = torch.linspace(-1, 1, 24).view(3, 8)

    def trial() -> bool:
        expected = ACTIVATIONS[activation].module(F.linear(x, weight, bias))
        actual = linear(x.to(dtype), pack_weight(weight.to(dtype)), bias.to(dtype), activation)
        if not actual.float().allclose(expected, atol=0.05, rtol=0.02):
            raise ArithmeticError("_linear_pointwise gives a wrong result")
        return True

    return bool(_attempt(trial))


def pack_int8_weight(weight: Tensor) -> Tensor:
    """Lay an int8 weight matrix, [outputs, inputs], out for `int8_product`. It may come back as a view."""
    if _has_plain_int8_product():
        return weight.T
    _limit_kernel_caches()
    return torch.ops.onednn.qlinear_prepack(weight.contiguous(), [_TYPICAL_ROWS, weight.shape[1]])


def int8_product(x: Tensor, packed: Tensor) -> Tensor:
    """Compute x Wᵀ for x of unsigned bytes. The result is in int32 or in float32."""
    if not packed.is_mkldnn:
        return torch._int_mm(x, packed)
    # The other arguments ask for no scales, no zero points, no bias and no activation.
    weight = (packed, torch.ones(1), torch.zeros(1, dtype=torch.long))
    return torch.ops.onednn.qlinear_pointwise(
        x.contiguous(), 1.0, 0, *weight, None, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def _has_plain_int8_product() -> bool:
    """Tell whether to use torch's product of plain matrices, which saves packing but is fast only with AVX-512 VNNI."""
    if "avx512_vnni" not in cpu_features():
        return False
    try:
        torch._int_mm(torch.ones(1, 8, dtype=torch.uint8), torch.ones(8, 8, dtype=torch.int8))
    except RuntimeError:  # older releases take no unsigned bytes
        return False
    return True


@cache
def int8_weight_levels() -> int | None:
    """Return the steps on each side of zero that a weight may have, or None if `int8_product` does not work.

    Without VNNI, the sum of two products must fit in 16 bits, which leaves 7 bits for a weight.
    """
    largest = torch.full((1, 64), ZERO_POINT + INT8_LEVELS, dtype=torch.uint8)

    def trial() -> int:
        for levels in (INT8_LEVELS, INT8_LEVELS // 2):
            product = int8_product(largest, pack_int8_weight(torch.full((16, 64), levels, dtype=torch.int8)))
            if product.eq(64 * levels * (ZERO_POINT + INT8_LEVELS)).all():
                return levels
        raise ArithmeticError("the int8 product gives a wrong result")

    return _attempt(trial)


def _attempt(trial: Callable[[], Result]) -> Result | None:
    """Return the result of a trial of an operator, or None, with one warning, if it fails."""
    try:
        with torch.autocast("cpu", enabled=False):  # a first use may fall within a step of training
            return trial()
    except Exception as error:  # what a changed operator raises cannot be known
        if is_out_of_memory(error):
            raise
        log.debug("an internal operator of torch failed: %r", error)
        _warn_once()
        return None


@cache
def _warn_once() -> None:
    log.warning("torch %s lacks fast CPU operators that pivotqa knows; plain ones take their place", torch.__version__)
