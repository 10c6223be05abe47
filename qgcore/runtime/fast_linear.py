"""Linear layers for inference, where nearly all of the time goes.

On a CPU they call oneDNN with weights laid out once. torch's own float32 layer is MKL's, at under half of that rate on
an AMD processor, and it cannot apply an activation while a block is still in the cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.int8 import Int8Weight
from qgcore.runtime.kernels.rows import Quantized, quantize
from qgcore.runtime.onednn import ACTIVATIONS


def fast_linear(
    weight: Tensor, bias: Tensor | None, hardware: Hardware, activation: str = "none", *, gated: bool = False
) -> nn.Module:
    """Build the layer activation(x Wᵀ + b) in the hardware's precision. It cannot be trained or moved.

    A `gated` layer activates only the first half of its outputs, and returns their product with the second half.
    """
    weight_levels = onednn.int8_weight_levels() if hardware.int8 else None
    if weight_levels:
        return _Int8Linear(weight, bias, activation, gated, weight_levels, hardware.dtype)
    if gated:
        gate_weight, value_weight = weight.chunk(2)
        gate_bias, value_bias = (None, None) if bias is None else bias.chunk(2)
        gate = fast_linear(gate_weight, gate_bias, hardware, activation)
        return _GatedLinear(gate, fast_linear(value_weight, value_bias, hardware))
    weight = weight.detach().to(hardware.device, hardware.dtype)
    if bias is not None:
        bias = bias.detach().to(hardware.device, hardware.dtype)
    if weight.is_cpu and onednn.has_linear(hardware.dtype, activation):
        return _PackedLinear(weight, bias, activation)
    return _PlainLinear(weight, bias, activation)


class _GatedLinear(nn.Module):
    """The product of two layers' outputs."""

    def __init__(self, gate: nn.Module, value: nn.Module) -> None:
        super().__init__()
        self._gate = gate
        self._value = value

    def forward(self, x: Tensor) -> Tensor:
        return self._gate(x).mul_(self._value(x))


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

    def __init__(
        self, weight: Tensor, bias: Tensor | None, activation: str, gated: bool, weight_levels: int, dtype: torch.dtype
    ) -> None:
        super().__init__()
        levels, scales = quantize(weight, weight_levels)
        self._weight = Int8Weight(Quantized(levels.T.contiguous().T, scales), bias)  # few rows are quicker this way
        self._activation = activation
        self._gated = gated
        self._dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        output = self._weight.multiply(quantize(x.flatten(0, -2)), self._dtype, self._activation, self._gated)
        return output.view(*x.shape[:-1], -1)
