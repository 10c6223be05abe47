"""Attention in which every pivot and beam of a paragraph shares one copy of its keys and values.

Shapes: N paragraphs of T tokens, K pivots a paragraph, L rows a pivot (a question's tokens in training, its beams in
decoding), R roles, h heads of width d.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.chunks import Chunk
from qgcore.pivot.model.kv_cache import CrossKV, KVCache, LayerKV, RowKV, weighted_sums
from qgcore.pivot.model.layers import Linear, Norm, TransformerConfig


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
    def __init__(self, sizes: TransformerConfig, rank: int) -> None:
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
        if q.is_cpu and (torch.is_grad_enabled() or q.dtype != torch.float32):  # the fused kernel is slower there
            scores = (q if self.scale == 1 else q * self.scale) @ k.mT
            mixed = scores.add_(bias).softmax(-1) @ v
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, bias, scale=self.scale)
        mixed = mixed.transpose(1, 2).flatten(2)
        return self.out(mixed if grid is None else grid.gather(mixed))

    def step(self, x: Tensor, cache: KVCache, layer: int) -> Tensor:
        """One more token for each row of x."""
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).unbind(1)
        return self.out(cache.attend(layer, q, k, v).flatten(1))


class CrossAttention(nn.Module):
    """Projections are linear, so K(H + Z) = K(H) + K(D)[role]: a pivot only corrects the scores and the output."""

    def __init__(self, sizes: TransformerConfig, rank: int) -> None:
        super().__init__()
        self.norm = Norm(sizes)
        self.query = Linear(sizes.width, sizes.inner, rank)
        self.key_value = Linear(sizes.width, 2 * sizes.inner, rank)
        self.out = Linear(sizes.inner, sizes.width, rank)
        self.heads, self.scale = sizes.heads, sizes.attention_scale

    def project(self, states: Tensor, chunks: list[Chunk], role_table: Tensor, dtype: torch.dtype) -> LayerKV:
        role_keys, role_values = self.key_value(role_table).unflatten(-1, (2, self.heads, -1)).permute(1, 2, 0, 3)
        (n, t), (h, _, d) = states.shape[:2], role_keys.shape
        keys, values = states.new_zeros(n, h, d, t, dtype=dtype), states.new_zeros(n, h, t, d, dtype=dtype)
        for chunk in chunks:
            own_keys, own_values = self.key_value(states[chunk]).unflatten(-1, (2, h, d)).unbind(2)
            keys.permute(0, 3, 1, 2)[chunk], values.transpose(1, 2)[chunk] = own_keys, own_values
        return LayerKV(keys, values, role_keys, role_values)

    def forward(self, x: Tensor, grid: Grid, cross_kv: CrossKV | RowKV, layer: int) -> Tensor:
        q = self.query(self.norm(x))
        if isinstance(cross_kv, RowKV):
            return self.out(self._by_row(q, cross_kv, layer).flatten(1))
        return self.out(grid.gather(self._by_paragraph(grid.spread(q), cross_kv, layer)))

    def _by_paragraph(self, q: Tensor, cross_kv: CrossKV, layer: int) -> Tensor:
        keys, values, role_keys, role_values = cross_kv.layers[layer]
        q = q.unflatten(-1, (self.heads, -1))
        scores = torch.einsum("nklhd,nhdt->nhklt", q, keys.to(q.dtype))
        by_role = torch.einsum("nklhd,hrd->nklhr", q, role_keys)
        scores += torch.einsum("nklhr,nktr->nhklt", by_role, cross_kv.roles)
        weights = cross_kv.padding[:, None].add(scores, alpha=self.scale).softmax(-1)
        role_weights = torch.einsum("nhklt,nktr->nklhr", weights, cross_kv.roles)
        mixed = torch.einsum("nhklt,nhtd->nklhd", weights, values.to(q.dtype))
        return mixed + torch.einsum("nklhr,hrd->nklhd", role_weights, role_values)

    def _by_row(self, q: Tensor, cross_kv: RowKV, layer: int) -> Tensor:
        keys, values, role_keys, role_values = cross_kv.layers[layer]
        q = q.unflatten(-1, (self.heads, -1))  # [rows, h, d]
        by_role = (q.transpose(0, 1) @ role_keys.mT).transpose(0, 1)
        scores = weighted_sums(keys, cross_kv.key_indices, q).baddbmm_(by_role, cross_kv.roles.mT)
        weights = cross_kv.padding.add(scores, alpha=self.scale).softmax(-1)
        of_roles = ((weights @ cross_kv.roles).transpose(0, 1) @ role_values).transpose(0, 1)
        return weighted_sums(values, cross_kv.value_indices, weights).add_(of_roles)
