"""Linear layers for inference, where nearly all of the time goes.

On a CPU they call oneDNN with weights laid out once. torch's own float32 layer is MKL's, at under half of that rate on
an AMD processor, and it cannot apply an activation while a block is still in the cache.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.onednn import ACTIVATIONS, ZERO_POINT


def fast_linear(weight: Tensor, bias: Tensor | None, hardware: Hardware, activation: str = "none") -> nn.Module:
    """Build the layer activation(x Wᵀ + b) in the hardware's precision. It cannot be trained or moved."""
    weight_levels = onednn.int8_weight_levels() if hardware.int8 else None
    if weight_levels:
        return _Int8Linear(weight, bias, activation, weight_levels, hardware.dtype)
    weight = weight.detach().to(hardware.device, hardware.dtype)
    if bias is not None:
        bias = bias.detach().to(hardware.device, hardware.dtype)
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

    def __init__(
        self, weight: Tensor, bias: Tensor | None, activation: str, weight_levels: int, dtype: torch.dtype
    ) -> None:
        from qgcore.runtime.quantization import quantize  # only int8 is worth Numba's import

        super().__init__()
        levels, scales = quantize(weight.float(), weight_levels)
        signed = levels.sub_(ZERO_POINT).view(torch.int8)
        self._weight = onednn.pack_int8_weight(signed, torch.from_numpy(scales))
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.detach().float().numpy().copy()
        self._activation = ACTIVATIONS[activation].module
        self._dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        from qgcore.runtime.quantization import quantize, rescale

        levels, scales = quantize(x.flatten(0, -2))
        output = rescale(onednn.int8_linear(levels, self._weight), scales, self._bias, self._dtype)
        return self._activation(output).unflatten(0, x.shape[:-1])
