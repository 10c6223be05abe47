"""torch's internal operators, each behind a trial.

A build may lack them, as those for Arm Macs do, and a release may change them. Each is tried once on a small problem,
and is used only if it gives the right answer.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.errors import is_out_of_memory
from qgcore.progress import log

# Each by its name here: torch's function, and oneDNN's name and algorithm.
ACTIVATIONS = {
    "none": (nn.Identity(), "none", ""),
    "relu": (nn.ReLU(), "relu", ""),
    "gelu": (nn.GELU("tanh"), "gelu", "tanh"),
    "exact_gelu": (nn.GELU(), "gelu", "none"),
    "silu": (nn.SiLU(), "swish", ""),
}
INT8_LEVELS, ZERO_POINT = 127, 128  # steps on each side of zero, and the unsigned byte that stands for it
_USUAL_ROWS = 256  # a hint for the layout

# oneDNN and torch each keep the kernels of the last 1,024 shapes. Every batch brings new ones, which add up to 500 MB.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "128")

Result = TypeVar("Result")


def cpu_features() -> set[str]:
    """Such as avx2 and amx_bf16; none if torch cannot tell."""
    return _attempt(lambda: {name for name, has in torch.cpu.get_capabilities().items() if has}) or set()


def has_bfloat16() -> bool:
    """False if ONEDNN_MAX_CPU_ISA caps the processor below AVX-512."""
    return bool(_attempt(lambda: torch.ops.mkldnn._is_mkldnn_bf16_supported()))


def pack_weight(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)


def linear(x: Tensor, packed: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    _, name, algorithm = ACTIVATIONS[activation]
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, name, [], algorithm)


@cache
def has_linear(dtype: torch.dtype, activation: str) -> bool:
    """Whether `pack_weight` and `linear` work."""
    weight, bias = torch.linspace(-1, 1, 128).view(16, 8), torch.linspace(-1, 2, 16)
    x = torch.linspace(-1, 1, 24).view(3, 8)

    def trial() -> bool:
        expected = ACTIVATIONS[activation][0](F.linear(x, weight, bias))
        found = linear(x.to(dtype), pack_weight(weight.to(dtype)), bias.to(dtype), activation)
        if not found.float().allclose(expected, atol=0.05, rtol=0.02):
            raise ArithmeticError("_linear_pointwise gives a wrong result")
        return True

    return bool(_attempt(trial))


def pack_int8_weight(weight: Tensor, scales: Tensor) -> tuple[Any, ...]:
    """`weight` is in int8, and each of its rows has a scale."""
    packed = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])
    return packed, scales, torch.zeros(len(weight), dtype=torch.long)


def int8_linear(x: Tensor, packed: tuple[Any, ...]) -> Tensor:
    """(x - ZERO_POINT) Wᵀ in float32, for x of unsigned bytes."""
    plain = None, 1.0, 0, torch.float32, "none", list[float](), ""  # no bias, output scale or activation
    return torch.ops.onednn.qlinear_pointwise(x, 1.0, ZERO_POINT, *packed, *plain)


@cache
def int8_weight_levels() -> int | None:
    """The steps on each side of zero that a weight may have; None if `int8_linear` does not work.

    Without VNNI, the sum of two products must fit in 16 bits, which leaves a weight 7.
    """
    largest = torch.full((1, 64), ZERO_POINT + INT8_LEVELS, dtype=torch.uint8)

    def trial() -> int:
        for levels in (INT8_LEVELS, INT8_LEVELS // 2):
            packed = pack_int8_weight(torch.full((16, 64), levels, dtype=torch.int8), torch.full((16,), 1 / levels))
            if int8_linear(largest, packed).allclose(torch.tensor(64.0 * INT8_LEVELS)):
                return levels
        raise ArithmeticError("qlinear_pointwise gives a wrong result")

    return _attempt(trial)


def _attempt(trial: Callable[[], Result]) -> Result | None:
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
