"""The encoder-decoder under the pivot model. See attention.py for the shapes."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.attention import CrossAttention, Grid, Memory, SelfAttention
from qgcore.pivot.layers import FeedForward, Linear, Norm, PositionBias, Sizes, frozen

Layer = TypeVar("Layer", bound=nn.Module)


class EncoderLayer(nn.Module):
    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__()
        self.attention = SelfAttention(sizes, rank)
        self.feed_forward = FeedForward(sizes, rank)


class DecoderLayer(EncoderLayer):
    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__(sizes, rank)
        self.cross = CrossAttention(sizes, rank)


def _stack(layers: Iterable[Layer]) -> Sequence[Layer]:
    return cast(Sequence[Layer], nn.ModuleList(layers))


class Network(nn.Module):
    def __init__(self, sizes: Sizes, rank: int, adapted_encoder_layers: int) -> None:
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

    @property
    def dtype(self) -> torch.dtype:
        return self.output.weight.dtype

    def encode(self, tokens: Tensor, real: Tensor) -> Tensor:
        """H (Eq. 1-2), [N, T, width]. `real` is false at padding."""
        bias = self.encoder_bias(tokens.shape[1]).to(self.dtype) + self._padding(real)
        x = F.embedding(tokens, self.embedding)
        for layer in self.encoder:
            x = x + layer.attention(x, bias)
            x = x + layer.feed_forward(x)
        return self.encoder_norm(x)

    def remember(self, states: Tensor, real: Tensor, role_table: Tensor, roles: Tensor) -> Memory:
        layers = [layer.cross.project(states, role_table) for layer in self.decoder]
        return Memory(layers, roles.to(self.dtype), self._padding(real))

    def decode(self, tokens: Tensor, grid: Grid, memory: Memory) -> Tensor:
        """Teacher forcing (Eq. 6-7): the state S at each of the grid's live tokens."""
        bias = self.decoder_bias(grid.shape[2]).to(self.dtype)[None]
        x = F.embedding(tokens, self.embedding)
        for index, layer in enumerate(self.decoder):
            x = x + layer.attention(x, bias, grid)
            x = x + layer.cross(x, grid, memory, index)
            x = x + layer.feed_forward(x)
        return self.decoder_norm(x)

    def step(self, tokens: Tensor, parents: Tensor, cache: list[Tensor], grid: Grid, memory: Memory) -> Tensor:
        """The logits after one more token a row. `cache`, empty at first, is brought up to date in place."""
        past = cache.copy()
        cache.clear()
        bias = self.decoder_bias(len(past[0]) + 1 if past else 1).to(self.dtype)[None, :, -1:]
        x = F.embedding(tokens, self.embedding)
        for index, layer in enumerate(self.decoder):
            update, kept = layer.attention.step(x, bias, past.pop(0) if past else None, parents)
            cache.append(kept)
            x = x + update
            x = x + layer.cross(x, grid, memory, index)
            x = x + layer.feed_forward(x)
        return self.logits(self.decoder_norm(x))

    def logits(self, states: Tensor, pieces: Tensor | None = None) -> Tensor:
        """Eq. 7, over the whole vocabulary or over some of its pieces."""
        weight = self.output.weight if pieces is None else self.output.weight.index_select(0, pieces)
        return F.linear((states * self.sizes.output_scale).to(self.dtype), weight).float()

    def _padding(self, real: Tensor) -> Tensor:
        return torch.where(real, 0.0, -math.inf).to(self.dtype)[:, None, None, :]
