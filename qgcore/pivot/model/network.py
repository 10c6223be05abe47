"""The encoder-decoder under the pivot model. See attention.py for the shapes."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.attention import CrossAttention, Grid, SelfAttention
from qgcore.pivot.model.chunks import chunks
from qgcore.pivot.model.kv_cache import CrossKV, KVCache, RowKV
from qgcore.pivot.model.layers import (
    FeedForward,
    Linear,
    MergedFeedForward,
    Norm,
    PositionBias,
    TransformerConfig,
    frozen,
    sinusoids,
)
from qgcore.runtime.devices import Hardware
from qgcore.runtime.dropout import dropout
from qgcore.runtime.fast_linear import fast_linear

Layer = TypeVar("Layer", bound=nn.Module)


class EncoderLayer(nn.Module):
    def __init__(self, sizes: TransformerConfig, rank: int) -> None:
        super().__init__()
        self.attention = SelfAttention(sizes, rank)
        self.feed_forward: nn.Module = FeedForward(sizes, rank)


class DecoderLayer(EncoderLayer):
    def __init__(self, sizes: TransformerConfig, rank: int) -> None:
        super().__init__(sizes, rank)
        self.cross = CrossAttention(sizes, rank)


def _stack(layers: Iterable[Layer]) -> Sequence[Layer]:
    return cast(Sequence[Layer], nn.ModuleList(layers))


class Network(nn.Module):
    def __init__(self, sizes: TransformerConfig, rank: int, adapted_encoder_layers: int) -> None:
        super().__init__()
        self.sizes = sizes
        first_adapted = sizes.encoder_layers - adapted_encoder_layers
        self.embedding = frozen(sizes.vocabulary, sizes.width)
        self.encoder = _stack(
            EncoderLayer(sizes, rank if index >= first_adapted else 0) for index in range(sizes.encoder_layers)
        )
        self.decoder = _stack(DecoderLayer(sizes, rank) for _ in range(sizes.decoder_layers))
        self.encoder_bias, self.decoder_bias = PositionBias(sizes, causal=False), PositionBias(sizes, causal=True)
        self.encoder_norm, self.decoder_norm = Norm(sizes), Norm(sizes)
        self.output = Linear(sizes.width, sizes.vocabulary, rank=0)
        self.output_bias = frozen(sizes.vocabulary) if sizes.from_scratch else None
        self.int8 = False

    @property
    def dtype(self) -> torch.dtype:
        return self.output.dtype

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.embedding.device, self.dtype)

    def merge(self, hardware: Hardware) -> None:
        """Fold the low-rank updates into the layers' matrices, and lay those out for inference."""
        self.int8 = hardware.int8
        for parent in [*self.encoder.modules(), *self.decoder.modules()]:  # type: ignore[attr-defined]
            for name, child in parent.named_children():
                if isinstance(child, FeedForward):
                    setattr(parent, name, MergedFeedForward(child, self.sizes, hardware))
                elif isinstance(child, Linear) and not isinstance(parent, FeedForward):
                    setattr(parent, name, fast_linear(child.merged(), None, hardware))

    def set_backbone_weights(self, weights: dict[str, Tensor]) -> None:
        """Fill the places of the backbone's weights."""
        self.load_state_dict(weights, strict=False, assign=True)
        if self.sizes.from_scratch:
            self.output.weight = self.embedding
            self.requires_grad_()
            for unused in (self.encoder_bias, self.decoder_bias):  # all zeros: they only hide later tokens
                unused.requires_grad_(False)

    def encode(self, tokens: Tensor, real: Tensor) -> Tensor:
        """H (Eq. 1-2), [N, T, width]. `real` is false at padding."""
        bias = self.encoder_bias(tokens.shape[1]).to(self.dtype) + self._padding(real)
        x = self._embed(tokens, torch.arange(tokens.shape[1], device=tokens.device))
        for layer in self.encoder:
            x = x + self._drop(layer.attention(x, bias))
            x = x + layer.feed_forward(x)
        return self.encoder_norm(x)

    def cross_kv(self, states: Tensor, real: Tensor, role_table: Tensor, roles: Tensor) -> CrossKV:
        # Reading them is most of attention's time. Unlike T5's residual stream they fit float16, finer than int8.
        own, dtype = chunks(real), torch.float16 if self.int8 else self.dtype
        layers = [layer.cross.project(states, own, role_table, dtype) for layer in self.decoder]
        return CrossKV(layers, roles.to(self.dtype), self._padding(real))

    def decode(self, tokens: Tensor, grid: Grid, cross_kv: CrossKV) -> Tensor:
        """Teacher forcing (Eq. 6-7): the state S at each of the grid's live tokens."""
        bias = self.decoder_bias(grid.shape[2]).to(self.dtype)[None]
        x = self._embed(tokens, grid.index % grid.shape[2])
        for index, layer in enumerate(self.decoder):
            x = x + self._drop(layer.attention(x, bias, grid))
            x = x + self._drop(layer.cross(x, grid, cross_kv, index))
            x = x + layer.feed_forward(x)
        return self.decoder_norm(x)

    def step(self, tokens: Tensor, position: Tensor, cache: KVCache, grid: Grid, cross_kv: CrossKV | RowKV) -> Tensor:
        """The output layer's input after one more token a row."""
        x = self._embed(tokens, position)
        for index, layer in enumerate(self.decoder):
            x += layer.attention.step(x, cache, index)
            x += layer.cross(x, grid, cross_kv, index)
            x += layer.feed_forward(x)
        return self.scale_output(self.decoder_norm(x))

    def logits(self, states: Tensor, pieces: Tensor) -> Tensor:
        """Eq. 7 in training, over some of the vocabulary's pieces."""
        weight: Tensor = self.output.weight
        bias: Tensor | None = self.output_bias
        if len(pieces) < len(weight):
            weight, bias = weight.index_select(0, pieces), None if bias is None else bias[pieces]
        logits = F.linear(self.scale_output(states), weight.to(self.dtype)).float()
        return logits if bias is None else logits + bias

    def scale_output(self, states: Tensor) -> Tensor:
        """The decoder's states as the output layer takes them."""
        return (states * self.sizes.output_scale).to(self.dtype)

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = F.embedding(tokens, self.embedding)
        if not self.sizes.from_scratch:
            return x
        return self._drop(x * self.sizes.width**0.5 + sinusoids(positions, self.sizes.width))

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.sizes.dropout) if self.training and self.sizes.dropout else x

    def _padding(self, real: Tensor) -> Tensor:
        return torch.where(real, 0.0, -math.inf).to(self.dtype)[:, None, None, :]
