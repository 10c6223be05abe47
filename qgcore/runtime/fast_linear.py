"""Matrix products for inference, where nearly all of the time goes.

On a CPU they call oneDNN with weights laid out once. torch's own float32 product is MKL's, at under half of that
rate on an AMD processor, and it cannot apply an activation while a block is still in the cache.
"""

import os
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime.device import Hardware

# Each by its name here: torch's function, and oneDNN's name and algorithm.
ACTIVATIONS = {
    "none": (nn.Identity(), "none", ""),
    "relu": (nn.ReLU(), "relu", ""),
    "gelu": (nn.GELU("tanh"), "gelu", "tanh"),
    "exact_gelu": (nn.GELU(), "gelu", "none"),
    "silu": (nn.SiLU(), "swish", ""),
}
_USUAL_ROWS = 256  # a hint for the layout
_LEVELS, _ZERO = 127, 128  # steps on each side of zero, and the unsigned byte that stands for it

# oneDNN and torch each keep the kernels of the last 1,024 shapes. Every batch brings new ones, which add up to 500 MB.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "128")


def fast_linear(weight: Tensor, bias: Tensor | None, hardware: Hardware, activation: str = "none") -> nn.Module:
    """activation(x Wᵀ + b), in the hardware's precision. It cannot be trained or moved."""
    return _Int8Product(weight, bias, activation) if hardware.int8 else _Product(weight, bias, hardware, activation)


class _Product(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, hardware: Hardware, activation: str = "none") -> None:
        super().__init__()
        self._activation, self._dtype = ACTIVATIONS[activation], hardware.dtype
        self._weight = weight.detach().to(hardware.device, hardware.dtype)
        self._bias = None if bias is None else bias.detach().to(hardware.device, hardware.dtype)
        if self._weight.is_cpu and torch.backends.mkldnn.is_available():
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _USUAL_ROWS)

    def forward(self, x: Tensor) -> Tensor:
        function, name, algorithm = self._activation
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(x.to(self._dtype), self._weight, self._bias, name, [], algorithm)
        return function(F.linear(x.to(self._dtype), self._weight, self._bias))


class _Int8Product(nn.Module):
    """Each row of x and of W has its own scale, so a row's result does not depend on its batch."""

    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str) -> None:
        super().__init__()
        self._activation, self._bias = ACTIVATIONS[activation][0], None if bias is None else bias.detach().float()
        self._weight = _Int8Matrix(weight.detach().float(), _weight_levels())

    def forward(self, x: Tensor) -> Tensor:
        scales = _scales(x, _LEVELS)
        levels = (x * scales.reciprocal()).add_(_ZERO + 0.5)  # a cast rounds down
        y = self._weight.times(levels.to(torch.int16).to(torch.uint8)).mul_(scales)  # a direct cast is not vectorised
        return self._activation(y if self._bias is None else y.add_(self._bias))


class _Int8Matrix:
    def __init__(self, weight: Tensor, levels: int) -> None:
        scales = _scales(weight, levels)
        whole = (weight / scales).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(whole, [_USUAL_ROWS, weight.shape[1]])
        self._arguments = packed, scales.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def times(self, x: Tensor) -> Tensor:
        """(x - _ZERO) Wᵀ in float32, for x of unsigned bytes."""
        plain = None, 1.0, 0, torch.float32, "none", list[float](), ""  # no bias, output scale or activation
        return torch.ops.onednn.qlinear_pointwise(x, 1.0, _ZERO, *self._arguments, *plain)


def _scales(x: Tensor, levels: int) -> Tensor:
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).div_(levels).clamp_(min=1e-30)


@cache
def _weight_levels() -> int:
    """Without VNNI, the sum of two products must fit in 16 bits, which leaves a weight 7."""
    largest = torch.full((1, 64), _ZERO + _LEVELS, dtype=torch.uint8)
    exact = _Int8Matrix(torch.ones(16, 64), _LEVELS).times(largest).allclose(torch.tensor(64.0 * _LEVELS))
    return _LEVELS if exact else _LEVELS // 2
