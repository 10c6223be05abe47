"""The parts of a T5 layer. The residual stream stays in float32; products run in the weights' precision."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    width: int
    heads: int
    head_width: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: str  # relu, gelu or silu
    gated: bool
    position_buckets: int
    max_distance: int
    epsilon: float
    output_scale: float

    @property
    def inner(self) -> int:
        return self.heads * self.head_width


def frozen(*shape: int) -> nn.Parameter:
    """A place for one of the backbone's weights."""
    return nn.Parameter(torch.empty(shape, device="meta"), requires_grad=False)


class _LowRank(torch.autograd.Function):
    """x (W + up down)ᵀ. Both passes add the update within a product, where autograd would make a pass of its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, down: Tensor, up: Tensor) -> Tensor:
        down, up = down.to(x.dtype), up.to(x.dtype)
        low = x @ down.T
        ctx.save_for_backward(x, weight, down, up, low)
        return (x @ weight.T).addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, None, Tensor, Tensor]:
        x, weight, down, up, low = ctx.saved_tensors
        grad_low = grad @ up
        grad_x = (grad @ weight).addmm_(grad_low, down) if ctx.needs_input_grad[0] else None
        return grad_x, None, (grad_low.T @ x).float(), (low.T @ grad).T.float()


class Linear(nn.Module):
    """A frozen matrix, and a trained low-rank update (LoRA) unless the rank is 0."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.weight = frozen(outputs, inputs)
        self.down = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs)) if rank else None
        self.up = nn.Parameter(torch.zeros(outputs, rank)) if rank else None

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if self.down is None or self.up is None:
            return F.linear(x, self.weight)
        return _LowRank.apply(x.flatten(0, -2), self.weight, self.down, self.up).unflatten(0, x.shape[:-1])

    def merge(self) -> None:
        """Fold the update into the matrix, for inference."""
        if self.down is not None and self.up is not None:
            self.weight = nn.Parameter((self.weight + self.up @ self.down).detach(), requires_grad=False)
            self.down = self.up = None


class Norm(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.weight = frozen(sizes.width)
        self.epsilon = sizes.epsilon

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


class FeedForward(nn.Module):
    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__()
        self.norm = Norm(sizes)
        self.expand = Linear(sizes.width, sizes.feed_forward * (2 if sizes.gated else 1), rank)
        self.out = Linear(sizes.feed_forward, sizes.width, rank)
        self.activation = {"relu": nn.ReLU(), "gelu": nn.GELU("tanh"), "silu": nn.SiLU()}[sizes.activation]
        self.gated = sizes.gated

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(self.norm(x))
        if not self.gated:
            return self.out(self.activation(hidden))
        gate, value = hidden.chunk(2, dim=-1)
        return self.out(self.activation(gate.contiguous()) * value)


class PositionBias(nn.Module):
    """T5's attention bias by relative position: exact nearby, in logarithmic buckets further off."""

    def __init__(self, sizes: Sizes, causal: bool) -> None:
        super().__init__()
        self.weight = frozen(sizes.position_buckets, sizes.heads)
        self.max_distance, self.causal = sizes.max_distance, causal

    def forward(self, length: int) -> Tensor:
        """[heads, query, key]. A causal bias hides later keys."""
        positions = torch.arange(length, device=self.weight.device)
        ahead = positions[None, :] - positions[:, None]
        buckets = len(self.weight) // (1 if self.causal else 2)
        distance, exact = ahead.abs(), buckets // 2
        far = torch.log(distance.clamp(min=1) / exact) / math.log(self.max_distance / exact) * (buckets - exact)
        bucket = torch.where(distance < exact, distance, (exact + far.long()).clamp(max=buckets - 1))
        if self.causal:
            return self.weight.T[:, bucket].masked_fill(ahead > 0, -math.inf)
        return self.weight.T[:, bucket + buckets * (ahead > 0)]
