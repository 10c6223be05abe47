"""Attention in which every pivot and beam of a paragraph shares one copy of its keys and values.

Shapes: N paragraphs of T tokens, K pivots a paragraph, L rows a pivot (a question's tokens in training, its beams in
decoding), R roles, h heads of width d.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.kv_cache import CrossKV, KVCache, LayerKV
from qgcore.pivot.model.layers import Linear, Norm, Sizes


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
            scores = (q if self.scale == 1 else q * self.scale) @ k.mT
            mixed = scores.add_(bias).softmax(-1) @ v
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, bias, scale=self.scale)
        mixed = mixed.transpose(1, 2).flatten(2)
        return self.out(mixed if grid is None else grid.gather(mixed))

    def step(self, x: Tensor, bias: Tensor, cache: KVCache, layer: int) -> Tensor:
        """One more token for each row of x. `bias` is [h, steps]."""
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).unbind(1)
        keys, values = cache.keys[layer], cache.values[layer]
        keys[cache.newest], values[cache.newest] = k, v
        own_keys = keys.index_select(0, cache.slots.flatten()).unflatten(0, cache.slots.shape)  # [rows, steps, h, d]
        scores = own_keys.mul_(q.float()[:, None]).sum(-1).mT  # [rows, h, steps]
        weights = bias.add(scores, alpha=self.scale).softmax(-1).flatten(0, 1).to(v.dtype)
        # A weighted sum of each row's values, without copying them out of the cache.
        mixed = F.embedding_bag(cache.head_slots, values.flatten(0, 1), mode="sum", per_sample_weights=weights)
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

    def project(self, states: Tensor, role_table: Tensor) -> LayerKV:
        keys, values = self.key_value(states).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        role_keys, role_values = self.key_value(role_table).unflatten(-1, (2, self.heads, -1)).permute(1, 2, 0, 3)
        return LayerKV(keys, values, role_keys, role_values)

    def forward(self, x: Tensor, grid: Grid, cross_kv: CrossKV, layer: int) -> Tensor:
        keys, values, role_keys, role_values = cross_kv.layers[layer]
        q = grid.spread(self.query(self.norm(x))).unflatten(-1, (self.heads, -1))
        scores = torch.einsum("nklhd,nhtd->nhklt", q, keys)
        by_role = torch.einsum("nklhd,hrd->nklhr", q, role_keys)
        scores += torch.einsum("nklhr,nktr->nhklt", by_role, cross_kv.roles)
        weights = cross_kv.padding[:, None].add(scores, alpha=self.scale).softmax(-1)
        role_weights = torch.einsum("nhklt,nktr->nklhr", weights, cross_kv.roles)
        mixed = torch.einsum("nhklt,nhtd->nklhd", weights, values)
        return self.out(grid.gather(mixed + torch.einsum("nklhr,hrd->nklhd", role_weights, role_values)))
