"""Attention in which every pivot and beam of a window shares one copy of its keys and values.

batches.py names the shapes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.batches import Chunk, Grid
from qgcore.pivot.model.kv_cache import CrossKV, KVCache, LayerKV, RowKV
from qgcore.pivot.model.layers import Linear, RMSNorm, TransformerConfig
from qgcore.runtime.kernels.attention import attend_packed


class SelfAttention(nn.Module):
    """Self-attention, with one matrix for queries, keys and values."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm = RMSNorm(config)
        self.qkv = Linear(config.width, 3 * config.attention_width)
        self.out = Linear(config.attention_width, config.width)
        self.heads = config.heads
        self.scale = config.attention_scale

    def forward(self, x: Tensor, bias: Tensor, grid: Grid | None = None) -> Tensor:
        """Attend over whole sequences. x is [N, T, width], or the live rows of `grid`."""
        qkv = self.qkv(self.norm(x))
        if grid is not None:
            qkv = grid.scatter(qkv).flatten(0, 1)
        query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # [sequences, h, tokens, d]
        if query.is_cpu and (torch.is_grad_enabled() or query.dtype != torch.float32):  # the fused kernel is slower
            query, key, value = (x.contiguous() for x in (query, key, value))
            if self.scale != 1:
                query = query * self.scale
            attended = (query @ key.mT).add_(bias).softmax(-1) @ value
        else:
            attended = F.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)
        attended = attended.transpose(1, 2).flatten(2)
        return self.out(attended if grid is None else grid.gather(attended))

    def packed(self, x: Tensor, lengths: list[int], bias_by_offset: Tensor) -> Tensor:
        """Attend on a CPU within sequences that are packed end to end, [all tokens, width]."""
        return self.out(attend_packed(lengths, self.heads, self.qkv(self.norm(x)), self.scale, bias_by_offset))

    def step(self, x: Tensor, cache: KVCache, layer: int) -> Tensor:
        """Attend from one new token a row, [rows, width], to the row's earlier tokens."""
        qkv = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1))
        return self.out(cache.attend(layer, qkv).flatten(1))


class CrossAttention(nn.Module):
    """Attention from the question to C = H + Z (Eq. 4).

    Projections are linear, so K(H + Z) = K(H) + K(D)[role]. A pivot thus only corrects the scores and the output.
    """

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm = RMSNorm(config)
        self.query = Linear(config.width, config.attention_width)
        self.key_value = Linear(config.width, 2 * config.attention_width)
        self.out = Linear(config.attention_width, config.width)
        self.heads = config.heads
        self.scale = config.attention_scale

    def project(self, states: Tensor, chunks: list[Chunk], role_table: Tensor, memory: list[Tensor]) -> LayerKV:
        """Compute the keys and values of H [N, T, width], a chunk at a time, and of the role table D [R, width].

        H's are written to the two tensors of zeros in `memory`, each [N, T, h × d].
        """
        role_keys, role_values = self.key_value(role_table).unflatten(-1, (2, self.heads, -1)).permute(1, 2, 0, 3)
        n, t, _ = states.shape
        h, _, d = role_keys.shape
        keys = memory[0].view(n, h, d, t)
        values = memory[1].view(n, h, t, d)
        for chunk in chunks:
            chunk_keys, chunk_values = self.key_value(states[chunk]).unflatten(-1, (2, h, d)).unbind(2)
            keys.permute(0, 3, 1, 2)[chunk] = chunk_keys
            values.transpose(1, 2)[chunk] = chunk_values
        return LayerKV(keys, values, role_keys, role_values)

    def forward(self, x: Tensor, grid: Grid, cross_kv: CrossKV | RowKV, layer: int) -> Tensor:
        """Attend from the live rows of `grid`, [rows, width], to their windows."""
        query = self.query(self.norm(x))
        if isinstance(cross_kv, RowKV):
            return self.out(cross_kv.attend(layer, query.unflatten(-1, (self.heads, -1)), self.scale).flatten(1))
        return self.out(grid.gather(self._attend_by_window(grid.scatter(query), cross_kv, layer)))

    def _attend_by_window(self, query: Tensor, cross_kv: CrossKV, layer: int) -> Tensor:
        keys, values, role_keys, role_values = cross_kv.layers[layer]
        query = query.unflatten(-1, (self.heads, -1))  # [N, K, L, h, d]
        scores = torch.einsum("nklhd,nhdt->nhklt", query, keys.to(query.dtype))
        role_scores = torch.einsum("nklhd,hrd->nklhr", query, role_keys)
        scores += torch.einsum("nklhr,nktr->nhklt", role_scores, cross_kv.roles)
        weights = cross_kv.padding_bias[:, None].add(scores, alpha=self.scale).softmax(-1)
        role_weights = torch.einsum("nhklt,nktr->nklhr", weights, cross_kv.roles)
        from_states = torch.einsum("nhklt,nhtd->nklhd", weights, values.to(query.dtype))
        return from_states + torch.einsum("nklhr,hrd->nklhd", role_weights, role_values)
