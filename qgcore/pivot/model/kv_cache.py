"""The keys and values that the decoder keeps from step to step. batches.py names the shapes.

A search holds A pivots with W beams each, and has taken S steps. Self-attention's keys and values are written once, in
the slot of the beam that computed them, and are never copied when beams reorder. A beam finds those of its own tokens
by its lineage: the slot of its ancestor at each step.
"""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.layers import TransformerConfig
from qgcore.runtime.devices import Hardware


class KVCache(Protocol):
    """The decoder's cache for self-attention."""

    def resize(self, kept: Tensor, steps: int) -> None:
        """Keep only these of the A pivots, with room for so many steps in all."""

    def begin_step(self, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        """Prepare step S for the `rows` among the A × W beams, from `lineage` [A, W, S] and `bias` [h, S]."""

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Store the step's keys and values, and compute each row's attention. All are [rows, h, d]."""


class SparseKVCache:
    """The cache for a CPU: any rows may take a step, and the others cost nothing."""

    def __init__(self, config: TransformerConfig, pivots: int, beams: int, max_steps: int, hardware: Hardware) -> None:
        shape = (config.decoder_layers, max_steps * beams * pivots, config.heads, config.head_width)
        self._keys = torch.empty(shape, device=hardware.device)  # float32, as they are multiplied element by element
        self._values = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self._pivots = torch.arange(pivots, device=hardware.device)
        self._pivot_count = pivots
        self._scale = config.attention_scale

    def resize(self, kept: Tensor, steps: int) -> None:
        self._pivots = self._pivots[kept]

    def begin_step(self, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        _, beams, steps = lineage.shape
        # The entries are ordered by step, then beam, then pivot, so the memory of steps not taken stays untouched.
        slots = torch.arange(steps, device=rows.device) * beams + lineage
        self._entries = (slots * self._pivot_count + self._pivots[:, None, None]).flatten(0, 1)[rows]  # [rows, S]
        heads = torch.arange(len(bias), device=rows.device)
        self._head_entries = (self._entries[:, None] * len(heads) + heads[:, None]).flatten(0, 1)  # [rows × h, S]
        self._bias = bias

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys = self._keys[layer].index_copy_(0, self._entries[:, -1], key.float())
        values = self._values[layer].index_copy_(0, self._entries[:, -1], value)
        row_keys = F.embedding(self._entries, keys.flatten(1)).unflatten(2, query.shape[1:])  # [rows, S, h, d]
        scores = row_keys.mul_(query.float()[:, None]).sum(-1).mT  # [rows, h, S]
        weights = self._bias.add(scores, alpha=self._scale).softmax(-1)
        return weighted_sums(values, self._head_entries, weights.to(value.dtype))


class DenseKVCache:
    """The cache for a GPU: every row takes every step, so the host need not learn which are live.

    A beam scores the keys of all its pivot's beams, and a mask hides the others'. So each key is read once a step.
    """

    def __init__(self, config: TransformerConfig, pivots: int, beams: int, hardware: Hardware) -> None:
        shape = (pivots, config.heads, 0, beams, config.head_width)
        empty = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self._layers = [(empty, empty)] * config.decoder_layers  # keys and values, each [A, h, steps, W, d]
        self._scale = config.attention_scale

    def resize(self, kept: Tensor, steps: int) -> None:
        for layer, (keys, values) in enumerate(self._layers):
            added_steps = (0, 0, 0, 0, 0, steps - keys.shape[2])
            self._layers[layer] = (F.pad(keys[kept], added_steps), F.pad(values[kept], added_steps))

    def begin_step(self, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        _, beams, self._steps = lineage.shape
        is_ancestor = lineage[:, None, :, :, None] == torch.arange(beams, device=rows.device)
        self._mask = torch.where(is_ancestor, bias[:, None, :, None], -math.inf).flatten(3)  # [A, h, W, S × W]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = (stored[:, :, : self._steps] for stored in self._layers[layer])
        query, key, value = (x.unflatten(0, (len(keys), -1)).transpose(1, 2) for x in (query, key, value))
        keys[:, :, -1].copy_(key)  # [A, h, W, d]
        values[:, :, -1].copy_(value)
        weights = self._mask.add(query @ keys.flatten(2, 3).mT, alpha=self._scale).softmax(-1)
        return (weights.to(value.dtype) @ values.flatten(2, 3)).transpose(1, 2).flatten(0, 1)


def weighted_sums(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Sum the table's vectors at each row of `indices` by their `weights`, without copying the vectors out."""
    flat_weights = weights.to(table.dtype).reshape_as(indices)
    sums = F.embedding_bag(indices, table.flatten(0, -2), mode="sum", per_sample_weights=flat_weights)
    return sums.view(*weights.shape[:-1], -1).to(weights.dtype)


class LayerKV(NamedTuple):
    """One decoder layer's keys and values of the encoder's states H, and of the role table D."""

    keys: Tensor  # [N, h, d, T]
    values: Tensor  # [N, h, T, d]
    role_keys: Tensor  # [h, R, d]
    role_values: Tensor  # [h, R, d]


class CrossKV(NamedTuple):
    """What cross-attention reads: C = H + Z (Eq. 4), without C ever being formed."""

    layers: list[LayerKV]
    roles: Tensor  # [N, K, T, R], one-hot
    padding_bias: Tensor  # [N, 1, 1, T], 0 or -inf

    def select(self, windows: Tensor) -> "CrossKV":
        """Keep only these of the N windows."""
        layers = [layer._replace(keys=layer.keys[windows], values=layer.values[windows]) for layer in self.layers]
        return CrossKV(layers, self.roles[windows], self.padding_bias[windows])

    def by_row(self, pivots: Tensor) -> "RowKV":
        """Index the keys and values for rows that belong to these pivots, each below N × K."""
        _, h, t, d = self.layers[0].values.shape
        windows = pivots // self.roles.shape[1]
        heads = (windows[:, None] * h + torch.arange(h)).view(-1, 1)
        return RowKV(
            layers=self.layers,
            roles=self.roles.flatten(0, 1).index_select(0, pivots),
            padding_bias=self.padding_bias[windows, 0],
            key_indices=heads * d + torch.arange(d),
            value_indices=heads * t + torch.arange(t),
        )


class RowKV(NamedTuple):
    """A `CrossKV` as a CPU's decoding step reads it: each row by itself, so that a finished row costs nothing."""

    layers: list[LayerKV]
    roles: Tensor  # [rows, T, R]
    padding_bias: Tensor  # [rows, 1, T]
    key_indices: Tensor  # [rows × h, d], into the N × h × d vectors of the keys
    value_indices: Tensor  # [rows × h, T], into the N × h × T vectors of the values
