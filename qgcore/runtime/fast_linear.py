"""Linear layers for inference, where nearly all of the time goes.

On a CPU they call oneDNN with weights laid out once. torch's own float32 layer is MKL's, at under half of that rate on
an AMD processor, and it cannot apply an activation while a block is still in the cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.onednn import ACTIVATIONS, INT8_LEVELS, ZERO_POINT


def fast_linear(weight: Tensor, bias: Tensor | None, hardware: Hardware, activation: str = "none") -> nn.Module:
    """Build the layer activation(x Wᵀ + b) in the hardware's precision. It cannot be trained or moved."""
    weight = weight.detach().to(hardware.device, hardware.dtype)
    if bias is not None:
        bias = bias.detach().to(hardware.device, hardware.dtype)
    weight_levels = onednn.int8_weight_levels() if hardware.int8 else None
    if weight_levels:
        return _Int8Linear(weight, bias, activation, weight_levels)
    if weight.is_cpu and onednn.has_linear(hardware.dtype, activation):
        return _PackedLinear(weight, bias, activation)
    return _PlainLinear(weight, bias, activation)


class _PlainLinear(nn.Module):
    """torch's own product, for a GPU, and for a CPU without oneDNN."""

    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str) -> None:
        super().__init__()
        self._weight = weight
        self._bias = bias
        self._activation = ACTIVATIONS[activation].module

    def forward(self, x: Tensor) -> Tensor:
        return self._activation(F.linear(x.to(self._weight.dtype), self._weight, self._bias))


class _PackedLinear(nn.Module):
    """oneDNN's product in floating point, with the activation fused into it."""

    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str) -> None:
        super().__init__()
        self._weight = onednn.pack_weight(weight)
        self._bias = bias
        self._activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return onednn.linear(x.to(self._weight.dtype), self._weight, self._bias, self._activation)


class _Int8Linear(nn.Module):
    """A dynamically quantized product. Each row of x and of W has its own scale, so no row depends on its batch."""

    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str, weight_levels: int) -> None:
        super().__init__()
        scales = _row_scales(weight, weight_levels)
        self._weight = onednn.pack_int8_weight((weight / scales).round().to(torch.int8), scales.flatten())
        self._bias = bias
        self._activation = ACTIVATIONS[activation].module

    def forward(self, x: Tensor) -> Tensor:
        scales = _row_scales(x, INT8_LEVELS)
        levels = (x * scales.reciprocal()).add_(ZERO_POINT + 0.5)  # a cast rounds down
        quantized = levels.to(torch.int16).to(torch.uint8)  # a direct cast is not vectorised
        output = onednn.int8_linear(quantized, self._weight).mul_(scales)
        if self._bias is not None:
            output.add_(self._bias)
        return self._activation(output)


def _row_scales(x: Tensor, levels: int) -> Tensor:
    """Return each row's step size, [..., 1], such that its largest magnitude is `levels` steps."""
    largest = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True))
    return largest.div_(levels).clamp_(min=1e-30)
