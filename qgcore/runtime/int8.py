"""Matrix products in int8, which a CPU computes at twice the rate of bfloat16 and four times that of float32."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.runtime import onednn
from qgcore.runtime.kernels.compiling import as_array
from qgcore.runtime.kernels.rows import Quantized, quantize, quantize_transposed, rescale
from qgcore.runtime.onednn import INT8_LEVELS, ZERO_POINT

_ROW_MULTIPLE = 4  # oneDNN compiles a kernel for each new number of rows by which it multiplies a packed weight


class Int8Weight:
    """The W and b of x Wᵀ + b. W has at most `onednn.int8_weight_levels` steps, and gives up its memory to this."""

    def __init__(self, weight: Quantized, bias: Tensor | None = None) -> None:
        outputs, inputs = weight.levels.shape
        self._packed = onednn.pack_int8_weight(weight.levels.sub_(ZERO_POINT).view(torch.int8))
        zeros = torch.full((1, inputs), ZERO_POINT, dtype=torch.uint8)
        self._columns = np.zeros((3, outputs), np.float32)  # as `rescale` takes them
        self._columns[0] = onednn.int8_product(zeros, self._packed).numpy()
        self._columns[1] = weight.scales
        if bias is not None:
            self._columns[2] = as_array(bias)

    def multiply(self, x: Quantized, dtype: torch.dtype, activation: str = "none", gated: bool = False) -> Tensor:
        """Compute activation(x Wᵀ + b), as `fast_linear` describes it."""
        rows = len(x.levels)
        levels = F.pad(x.levels, (0, 0, 0, -rows % _ROW_MULTIPLE)) if self._packed.is_mkldnn else x.levels
        products = onednn.int8_product(levels, self._packed)[:rows]
        return rescale(products, x.scales, self._columns, activation, gated, dtype)


class TrainedLinear(torch.autograd.Function):
    """x Wᵀ + b with all three products of training in int8. The weight itself and its gradient stay in float32.

    Rounding adds far less noise to a gradient than drawing a batch does.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        ctx.steps = onednn.int8_weight_levels()
        ctx.x_dtype = x.dtype
        rounded = quantize(x)
        # For the weight's gradient, x takes the place of a weight.
        ctx.x = rounded if ctx.steps == INT8_LEVELS else quantize(x, ctx.steps)
        ctx.save_for_backward(weight)
        return Int8Weight(quantize(weight, ctx.steps), bias).multiply(rounded, dtype).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (weight,) = ctx.saved_tensors
        x = ctx.x
        del ctx.x
        transposed = Int8Weight(quantize_transposed(weight, np.ones(len(weight), np.float32), ctx.steps))
        x_gradient = transposed.multiply(quantize(gradient), ctx.x_dtype)
        # This product sums over the tokens, so each token's step moves from x to the gradient.
        unscaled_x = Int8Weight(Quantized(x.levels.T, np.ones(x.levels.shape[1], np.float32)))
        weight_gradient = unscaled_x.multiply(quantize_transposed(gradient, x.scales), torch.float32)
        return x_gradient, weight_gradient, gradient.sum(0), None
