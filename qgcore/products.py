"""Matrix products for inference, where nearly all of the time goes.

On a CPU they call oneDNN with weights laid out once. torch's own float32 product is MKL's, at under half of that
rate on an AMD processor, and it cannot apply an activation while a block is still in the cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.device import Hardware

# Each by its name here: torch's function, and oneDNN's name and algorithm.
ACTIVATIONS = {
    "none": (nn.Identity(), "none", ""),
    "relu": (nn.ReLU(), "relu", ""),
    "gelu": (nn.GELU("tanh"), "gelu", "tanh"),
    "exact_gelu": (nn.GELU(), "gelu", "none"),
    "silu": (nn.SiLU(), "swish", ""),
}
_USUAL_ROWS = 256  # a hint for the layout


class Product(nn.Module):
    """activation(x Wᵀ + b), in the hardware's precision. It cannot be trained or moved."""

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
