"""Attention in which every pivot and beam of a paragraph shares one copy of its keys and values.

Shapes: N paragraphs of T tokens, K pivots a paragraph, L rows a pivot (a question's tokens in training, its beams in
decoding), R roles, h heads of width d.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.layers import Linear, Norm, Sizes
from qgcore.runtime.device import Hardware


class Grid(NamedTuple):
    """Where the live rows sit in the padded [N, K, L] grid. Only attention sees the padding; linear layers do not."""

    shape: tuple[int, int, int]
    index: Tensor  # type: ignore[assignment]

    def spread(self, rows: Tensor) -> Tensor:
        n, k, length = self.shape
        return rows.new_zeros(n * k * length, rows.shape[-1]).index_copy_(0, self.index, rows).view(n, k, length, -1)

    def gather(self, grid: Tensor) -> Tensor:
        n, k, length = self.shape
        return grid.reshape(n * k * length, -1).index_select(0, self.index)


class LayerMemory(NamedTuple):
    """One decoder layer's keys and values of H and of the role table D."""

    keys: Tensor  # [N, h, T, d]
    values: Tensor
    role_keys: Tensor  # [h, R, d]
    role_values: Tensor


class Memory(NamedTuple):
    """C = H + Z (Eq. 4) as the decoder reads it, without C ever being formed."""

    layers: list[LayerMemory]
    roles: Tensor  # [N, K, T, R], one-hot
    padding: Tensor  # [N, 1, 1, T], 0 or -inf

    def take(self, paragraphs: Tensor) -> "Memory":
        layers = [own._replace(keys=own.keys[paragraphs], values=own.values[paragraphs]) for own in self.layers]
        return Memory(layers, self.roles[paragraphs], self.padding[paragraphs])


class Past:
    """The decoder's own keys and values. They are only ever appended: when beams reorder, only `lineage` changes."""

    def __init__(self, sizes: Sizes, rows: int, capacity: int, hardware: Hardware) -> None:
        shape = sizes.decoder_layers, capacity, sizes.heads, sizes.head_width
        self.keys = torch.empty(shape, device=hardware.device)  # float32, as they are multiplied element by element
        self.values = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self.lineage = torch.empty(rows, 0, device=hardware.device, dtype=torch.long)  # where each row's steps lie
        self.newest = slice(0, 0)

    def extend(self, parents: Tensor) -> Self:
        """Make room for a step whose row i continues the last step's row `parents[i]`."""
        self.newest = slice(self.newest.stop, self.newest.stop + parents.numel())
        places = torch.arange(self.newest.start, self.newest.stop, device=parents.device)
        self.lineage = torch.cat([self.lineage[parents.flatten()], places[:, None]], dim=1)
        heads = torch.arange(self.keys.shape[2], device=parents.device)
        self.by_head = (self.lineage[:, None] * len(heads) + heads[:, None]).flatten(0, 1)  # [rows * h, steps]
        return self


class SelfAttention(nn.Module):
    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__()
        self.norm = Norm(sizes)
        self.qkv = Linear(sizes.width, 3 * sizes.inner, rank)
        self.out = Linear(sizes.inner, sizes.width, rank)
        self.heads, self.scale = sizes.heads, sizes.attention_scale

    def forward(self, x: Tensor, bias: Tensor, grid: Grid | None = None) -> Tensor:
        """Over whole sequences: x is [N, T, width], or the live rows of `grid`."""
        qkv = self.qkv(self.norm(x))
        if grid is not None:
            qkv = grid.spread(qkv).flatten(0, 1)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if q.is_cpu:  # where the fused kernel is the slower one
            mixed = ((q if self.scale == 1 else q * self.scale) @ k.mT).add_(bias).softmax(-1) @ v
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, bias, scale=self.scale)
        mixed = mixed.transpose(1, 2).flatten(2)
        return self.out(mixed if grid is None else grid.gather(mixed))

    def step(self, x: Tensor, bias: Tensor, past: Past, layer: int) -> Tensor:
        """One more token for each row of x. `bias` is [h, steps]."""
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).unbind(1)
        keys, values = past.keys[layer], past.values[layer]
        keys[past.newest], values[past.newest] = k, v
        own = keys.index_select(0, past.lineage.flatten()).unflatten(0, past.lineage.shape)  # [rows, steps, h, d]
        weights = bias.add(own.mul_(q.float()[:, None]).sum(-1).mT, alpha=self.scale).softmax(-1).flatten(0, 1)
        mixed = F.embedding_bag(past.by_head, values.flatten(0, 1), mode="sum", per_sample_weights=weights.to(v.dtype))
        return self.out(mixed.view(len(x), -1))


class CrossAttention(nn.Module):
    """Projections are linear, so K(H + Z) = K(H) + K(D)[role]: a pivot only corrects the scores and the output."""

    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__()
        self.norm = Norm(sizes)
        self.query = Linear(sizes.width, sizes.inner, rank)
        self.key_value = Linear(sizes.width, 2 * sizes.inner, rank)
        self.out = Linear(sizes.inner, sizes.width, rank)
        self.heads, self.scale = sizes.heads, sizes.attention_scale

    def project(self, states: Tensor, role_table: Tensor) -> LayerMemory:
        keys, values = self.key_value(states).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        role_keys, role_values = self.key_value(role_table).unflatten(-1, (2, self.heads, -1)).permute(1, 2, 0, 3)
        return LayerMemory(keys, values, role_keys, role_values)

    def forward(self, x: Tensor, grid: Grid, memory: Memory, layer: int) -> Tensor:
        keys, values, role_keys, role_values = memory.layers[layer]
        q = grid.spread(self.query(self.norm(x))).unflatten(-1, (self.heads, -1))
        scores = torch.einsum("nklhd,nhtd->nhklt", q, keys)
        by_role = torch.einsum("nklhd,hrd->nklhr", q, role_keys)
        scores += torch.einsum("nklhr,nktr->nhklt", by_role, memory.roles)
        weights = memory.padding[:, None].add(scores, alpha=self.scale).softmax(-1)
        role_weights = torch.einsum("nhklt,nktr->nklhr", weights, memory.roles)
        mixed = torch.einsum("nhklt,nhtd->nklhd", weights, values)
        return self.out(grid.gather(mixed + torch.einsum("nklhr,hrd->nklhd", role_weights, role_values)))
