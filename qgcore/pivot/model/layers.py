"""The parts of a Transformer layer. The residual stream is float32; linear layers run in the hardware's precision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.kernels.rows import rms_norm
from qgcore.runtime.onednn import ACTIVATIONS

Weights = dict[str, Tensor | tuple[Tensor, ...]]  # by their names in `Network`; a tuple has a matrix's blocks of rows


@dataclass(frozen=True)
class TransformerConfig:
    """The sizes and options of an encoder-decoder. A model on the paper's backbone stores them in pivot.json."""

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
    # True for the paper's backbone. Every weight is trained, and it has what T5 leaves out of the first Transformer:
    # sinusoidal positions, scaled attention and an output bias.
    from_scratch: bool = False
    dropout: float = 0.0

    @property
    def attention_scale(self) -> float:
        return self.head_width**-0.5 if self.from_scratch else 1.0

    @property
    def attention_width(self) -> int:
        return self.heads * self.head_width


def placeholder(*shape: int) -> nn.Parameter:
    """Make a frozen parameter without storage, which one of the backbone's weights will replace."""
    return nn.Parameter(torch.empty(shape, device="meta"), requires_grad=False)


class Linear(nn.Module):
    """One of the backbone's matrices, without a bias."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.weight = placeholder(out_features, in_features)
        self.dtype = torch.float32

    def defer_weight(self, blocks: Sequence[Tensor]) -> None:
        """Take the weight as blocks of rows, which are joined when it is first read.

        Inference converts one layer at a time, so it never holds all of the joined matrices in float32.
        """
        del self.weight
        self._blocks = blocks

    def __getattr__(self, name: str) -> Any:
        if name == "weight" and "_blocks" in vars(self):
            self.weight = nn.Parameter(torch.cat(vars(self).pop("_blocks")), requires_grad=False)
        return super().__getattr__(name)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x.to(self.dtype), self.weight.to(self.dtype))

    def set_precision(self, dtype: torch.dtype) -> None:
        """Set the precision of the product. A matrix that is being trained stays in float32."""
        self.dtype = dtype
        if not self.weight.requires_grad:
            self.weight = nn.Parameter(self.weight.to(dtype), requires_grad=False)


class RMSNorm(nn.Module):
    """T5's layer norm, which neither centres nor has a bias."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.weight = placeholder(config.width)
        self.epsilon = config.epsilon

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and not torch.is_grad_enabled():
            return rms_norm(x, self.weight, self.epsilon)
        return F.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


class FeedForward(nn.Module):
    """The feed-forward block. A gated one keeps the gate's and the value's matrices stacked in `expand`."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm = RMSNorm(config)
        self.expand = Linear(config.width, config.feed_forward * (2 if config.gated else 1))
        self.out = Linear(config.feed_forward, config.width)
        self.activation = ACTIVATIONS[config.activation].module
        self.gated = config.gated

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(self.norm(x))
        if not self.gated:
            return self.out(self.activation(hidden))
        gate, value = hidden.chunk(2, dim=-1)
        return self.out(self.activation(gate.contiguous()) * value)


class FusedFeedForward(nn.Module):
    """The feed-forward block for inference, with the activation fused into its linear layer."""

    def __init__(self, block: FeedForward, config: TransformerConfig, hardware: Hardware) -> None:
        super().__init__()
        self.norm = block.norm
        self.expand = fast_linear(block.expand.weight, None, hardware, config.activation, gated=config.gated)
        self.out = fast_linear(block.out.weight, None, hardware)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.expand(self.norm(x)))


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Compute the first Transformer's position embeddings, [..., width]."""
    angles = positions[..., None] * 1e-4 ** (torch.arange(0, width, 2, device=positions.device) / width)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class PositionBias(nn.Module):
    """T5's attention bias by relative position: exact nearby, and in logarithmic buckets further off."""

    def __init__(self, config: TransformerConfig, causal: bool) -> None:
        super().__init__()
        self.weight = placeholder(config.position_buckets, config.heads)
        self.max_distance = config.max_distance
        self.causal = causal

    def forward(self, length: int) -> Tensor:
        """Compute the bias, [h, query, key]. A causal one hides later keys."""
        # A query's row is a sliding window over the offsets.
        return self.by_offset(length).contiguous().unfold(1, length, 1).flip(1).contiguous()

    def by_offset(self, length: int) -> Tensor:
        """Compute the bias by how far a key is past its query, [h, offsets], from 1 - length to length - 1."""
        offset = torch.arange(1 - length, length, device=self.weight.device)
        distance = offset.abs()
        buckets = len(self.weight) if self.causal else len(self.weight) // 2  # for each direction
        exact = buckets // 2
        far = torch.log(distance.clamp(min=1) / exact) / math.log(self.max_distance / exact) * (buckets - exact)
        bucket = torch.where(distance < exact, distance, (exact + far.long()).clamp(max=buckets - 1))
        if self.causal:
            return self.weight.T[:, bucket].masked_fill(offset > 0, -math.inf)
        return self.weight.T[:, torch.where(offset > 0, bucket + buckets, bucket)]
