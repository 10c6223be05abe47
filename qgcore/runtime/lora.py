"""Low-rank adaptation (LoRA, Hu et al. 2021) of linear layers, for both the generator and the reader."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear

Product = Callable[[Tensor], Tensor]


class LoraLinear(nn.Module):
    """A frozen linear layer with a trained low-rank update: layer(x) + x downᵀ upᵀ.

    Args:
        layer: The linear layer. Its `weight` is [outputs, inputs].
        rank: The rank of the update.
        hardware: Where the layer is, by default the CPU. If it is given, a CPU multiplies by the frozen weight with its
            inference kernels, int8 included.
        transposed: Whether to store `down` as [inputs, rank] and `up` as [rank, outputs], as readers' checkpoints do.
    """

    def __init__(self, layer: Any, rank: int, hardware: Hardware | None = None, *, transposed: bool = False) -> None:
        super().__init__()
        inputs = layer.in_features
        outputs = layer.out_features
        device = hardware.device if hardware else None
        self.layer = layer
        # It is drawn on the CPU, so that a seed gives the same values on any device.
        down = torch.randn((inputs, rank) if transposed else (rank, inputs)) / math.sqrt(inputs)
        up = torch.zeros((rank, outputs) if transposed else (outputs, rank))
        self.down = nn.Parameter(down.to(device))
        self.up = nn.Parameter(up.to(device))
        self.hardware = hardware
        self._transposed = transposed

    def forward(self, x: Tensor) -> Tensor:
        output = _LoraProduct.apply(x.flatten(0, -2), *self._frozen_products, *self._factors())
        return output.unflatten(0, x.shape[:-1])

    @torch.no_grad()
    def merge(self) -> nn.Module:
        """Add the update to the layer's weight, and return the layer."""
        down, up = self._factors()
        self.layer.weight.data = self.layer.weight.addmm(up, down)  # not in place, as other models may share the tensor
        return self.layer

    def _factors(self) -> tuple[Tensor, Tensor]:
        """Return `down` as [rank, inputs] and `up` as [outputs, rank]."""
        return (self.down.T, self.up.T) if self._transposed else (self.down, self.up)

    @cached_property
    def _frozen_products(self) -> tuple[Product, Product]:
        """Build the layer's forward and backward products. This waits for the first use, after any restore."""
        layer = self.layer
        if self.hardware is None or not layer.weight.is_cpu:
            return layer, lambda gradient: gradient @ layer.weight.to(gradient.dtype)
        forward = fast_linear(layer.weight, getattr(layer, "bias", None), self.hardware)
        backward = fast_linear(layer.weight.T.contiguous(), None, self.hardware)
        return forward, backward


class _LoraProduct(torch.autograd.Function):
    """Both passes add the update within a matrix product, where autograd would make a separate pass over the result."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, product: Product, backward_product: Product, down: Tensor, up: Tensor) -> Tensor:
        output = product(x)
        x, down, up = (tensor.to(output.dtype) for tensor in (x, down, up))
        low = (x @ down.T).to(output.dtype)  # [rows, rank]; autocast may have chosen another type
        ctx.save_for_backward(x, down, up, low)
        ctx.backward_product = backward_product
        return output.addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None, Tensor, Tensor]:
        x, down, up, low = ctx.saved_tensors
        low_gradient = gradient @ up
        x_gradient = ctx.backward_product(gradient).addmm_(low_gradient, down) if ctx.needs_input_grad[0] else None
        return x_gradient, None, None, (low_gradient.T @ x).float(), (low.T @ gradient).T.float()


def add_lora(
    module: nn.Module,
    rank: int,
    layer_type: type[nn.Module] = nn.Linear,
    hardware: Hardware | None = None,
    *,
    transposed: bool = False,
) -> None:
    """Wrap each `layer_type` below `module` in a `LoraLinear`. The caller freezes the layers."""
    for parent, name, layer in _find_layers(module, layer_type):
        setattr(parent, name, LoraLinear(layer, rank, hardware, transposed=transposed))


def merge_lora(module: nn.Module) -> None:
    """Fold every update below `module` into its layer, which leaves a plain network."""
    for parent, name, adapted in _find_layers(module, LoraLinear):
        setattr(parent, name, adapted.merge())


def _find_layers(module: nn.Module, layer_type: type[nn.Module]) -> Iterator[tuple[nn.Module, str, Any]]:
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if isinstance(child, layer_type):
                yield parent, name, child
