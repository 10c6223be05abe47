"""Low-rank adapters (LoRA) for a reader. The layers' own weights stay fixed, so a CPU can multiply by them in int8."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear


class _Adapted(nn.Module):
    def __init__(self, layer: nn.Linear, rank: int, hardware: Hardware) -> None:
        super().__init__()
        self.layer, self._hardware = layer, hardware
        self.down = nn.Parameter(torch.randn(layer.in_features, rank) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(rank, layer.out_features))

    @cached_property
    def _products(self) -> tuple[nn.Module, nn.Module]:
        """Forward and backward. They are laid out at their first use, when any checkpoint has been restored."""
        weight = self.layer.weight
        return fast_linear(weight, self.layer.bias, self._hardware), fast_linear(
            weight.T.contiguous(), None, self._hardware
        )

    def forward(self, x: Tensor) -> Tensor:
        fixed = _FixedProduct.apply(x, *self._products) if x.is_cpu else self.layer(x)
        return torch.addmm(fixed.flatten(0, -2), x.flatten(0, -2) @ self.down, self.up).view(fixed.shape)


class _FixedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, product: nn.Module, transposed: nn.Module) -> Tensor:
        context.transposed = transposed
        return product(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0]), None, None


def add_adapters(network: Any, rank: int, hardware: Hardware) -> None:
    """To every linear layer of the encoder. Only they and the span head learn, and without dropout."""
    network.eval().base_model.requires_grad_(False)
    for parent, name, layer in _layers(network, nn.Linear):
        setattr(parent, name, _Adapted(layer, rank, hardware).to(hardware.device))


@torch.no_grad()
def merge_adapters(network: Any) -> None:
    """The network is then a plain one again."""
    for parent, name, adapted in _layers(network, _Adapted):
        adapted.layer.weight.add_((adapted.down @ adapted.up).T)
        setattr(parent, name, adapted.layer)
    network.requires_grad_(True).train()


def _layers(network: Any, kind: type[nn.Module]) -> Iterator[tuple[nn.Module, str, Any]]:
    for parent in list(network.base_model.modules()):
        yield from ((parent, name, child) for name, child in parent.named_children() if isinstance(child, kind))
