"""The parts of a layer. The residual stream stays in float32; linear layers run in the hardware's precision."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.onednn import ACTIVATIONS


@dataclass(frozen=True)
class TransformerConfig:
    vocabulary: int
    width: int
    heads: int
    head_width: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: str = "relu"  # or gelu, or silu
    gated: bool = False
    position_buckets: int = 32
    max_distance: int = 128
    epsilon: float = 1e-6
    output_scale: float = 1.0
    # The paper's backbone. Every weight is trained, and it has what T5 leaves out of the first Transformer:
    # sinusoidal positions, scaled attention and an output bias.
    from_scratch: bool = False
    dropout: float = 0.0

    @property
    def attention_scale(self) -> float:
        return self.head_width**-0.5 if self.from_scratch else 1.0

    @property
    def inner(self) -> int:
        return self.heads * self.head_width


def frozen(*shape: int) -> nn.Parameter:
    """A place for one of the backbone's weights."""
    return nn.Parameter(torch.empty(shape, device="meta"), requires_grad=False)


class _LowRank(torch.autograd.Function):
    """x (W + up down)ᵀ. Both passes add the update within a matmul, where autograd would make a pass of its own."""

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
    """A matrix of the backbone, and a trained low-rank update (LoRA) unless the rank is 0."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.weight, self.dtype = frozen(outputs, inputs), torch.float32
        self.down = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs)) if rank else None
        self.up = nn.Parameter(torch.zeros(outputs, rank)) if rank else None

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype)
        if self.down is None or self.up is None:
            return F.linear(x, self.weight.to(self.dtype))
        return _LowRank.apply(x.flatten(0, -2), self.weight, self.down, self.up).unflatten(0, x.shape[:-1])

    def prepare(self, dtype: torch.dtype) -> None:
        """Set the precision of its matmul. A matrix in training stays in float32."""
        self.dtype = dtype
        if not self.weight.requires_grad:
            self.weight = nn.Parameter(self.weight.to(dtype), requires_grad=False)

    def merged(self) -> Tensor:
        return self.weight if self.down is None or self.up is None else self.weight + self.up @ self.down


class Norm(nn.Module):
    def __init__(self, sizes: TransformerConfig) -> None:
        super().__init__()
        self.weight = frozen(sizes.width)
        self.epsilon = sizes.epsilon

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


class FeedForward(nn.Module):
    def __init__(self, sizes: TransformerConfig, rank: int) -> None:
        super().__init__()
        self.norm = Norm(sizes)
        self.expand = Linear(sizes.width, sizes.feed_forward * (2 if sizes.gated else 1), rank)
        self.out = Linear(sizes.feed_forward, sizes.width, rank)
        self.activation = ACTIVATIONS[sizes.activation][0]
        self.gated = sizes.gated

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(self.norm(x))
        if not self.gated:
            return self.out(self.activation(hidden))
        gate, value = hidden.chunk(2, dim=-1)
        return self.out(self.activation(gate.contiguous()) * value)


class MergedFeedForward(nn.Module):
    """For inference, with the activation fused into its linear layer."""

    def __init__(self, trained: FeedForward, sizes: TransformerConfig, hardware: Hardware) -> None:
        super().__init__()
        gate, *value = trained.expand.merged().chunk(2 if sizes.gated else 1)
        self.norm, self.dtype = trained.norm, hardware.dtype
        # Beside int8 layers GELU is a pass of its own. The exact kind is over twice as fast, and within 0.0005.
        activation = "exact_gelu" if hardware.int8 and sizes.activation == "gelu" else sizes.activation
        self.gate = fast_linear(gate, None, hardware, activation)
        self.value = fast_linear(value[0], None, hardware) if value else None
        self.out = fast_linear(trained.out.merged(), None, hardware)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x).to(self.dtype)
        return self.out(self.gate(x).mul_(self.value(x)) if self.value else self.gate(x))


def sinusoids(positions: Tensor, width: int) -> Tensor:
    angles = positions[..., None] * 1e-4 ** (torch.arange(0, width, 2, device=positions.device) / width)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class PositionBias(nn.Module):
    """T5's attention bias by relative position: exact nearby, in logarithmic buckets further off."""

    def __init__(self, sizes: TransformerConfig, causal: bool) -> None:
        super().__init__()
        self.weight = frozen(sizes.position_buckets, sizes.heads)
        self.max_distance, self.causal = sizes.max_distance, causal

    def forward(self, length: int) -> Tensor:
        """[heads, query, key]. A causal bias hides later keys."""
        ahead = torch.arange(1 - length, length, device=self.weight.device)  # how far a key is past its query
        buckets = len(self.weight) // (1 if self.causal else 2)
        distance, exact = ahead.abs(), buckets // 2
        far = torch.log(distance.clamp(min=1) / exact) / math.log(self.max_distance / exact) * (buckets - exact)
        bucket = torch.where(distance < exact, distance, (exact + far.long()).clamp(max=buckets - 1))
        if self.causal:
            by_offset = self.weight.T[:, bucket].masked_fill(ahead > 0, -math.inf)
        else:
            by_offset = self.weight.T[:, bucket + buckets * (ahead > 0)]
        return by_offset.contiguous().unfold(1, length, 1).flip(1).contiguous()
