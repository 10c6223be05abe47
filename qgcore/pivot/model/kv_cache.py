"""The keys and values that the decoder keeps from step to step. See attention.py for the shapes.

Self-attention's are written once, by the beam that stands at a place at a step, and stay there when beams reorder.
A beam finds those of its own tokens by its lineage: the place of its ancestor at each of S steps.
"""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.layers import TransformerConfig
from qgcore.runtime.devices import Hardware


class KVCache(Protocol):
    """Self-attention's, for A pivots with W beams each."""

    def resize(self, kept: Tensor, steps: int) -> None:
        """Keep only these of the A pivots, with room for so many steps in all."""

    def begin_step(self, position: Tensor, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        """`position` is [1], `lineage` [A, W, S], `rows` those of the A * W that take the step, and `bias` [h, S]."""

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Store the step's keys and values, and mix each row's values by its query. All are [rows, h, d]."""


class SparseKVCache:
    """For a CPU: any rows may take a step, and the others cost nothing. S must end with that step."""

    def __init__(self, sizes: TransformerConfig, pivots: int, beams: int, max_steps: int, hardware: Hardware) -> None:
        shape = sizes.decoder_layers, max_steps * beams * pivots, sizes.heads, sizes.head_width
        self._keys = torch.empty(shape, device=hardware.device)  # float32, as they are multiplied element by element
        self._values = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self._pivots = torch.arange(pivots, device=hardware.device)
        self._all_pivots, self._scale = pivots, sizes.attention_scale

    def resize(self, kept: Tensor, steps: int) -> None:
        self._pivots = self._pivots[kept]

    def begin_step(self, position: Tensor, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        _, beams, steps = lineage.shape
        places = torch.arange(steps, device=rows.device) * beams + lineage
        self._slots = (places * self._all_pivots + self._pivots[:, None, None]).flatten(0, 1)[rows]  # [rows, S]
        heads = torch.arange(len(bias), device=rows.device)
        self._head_slots = (self._slots[:, None] * len(heads) + heads[:, None]).flatten(0, 1)  # [rows * h, S]
        self._bias = bias

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys = self._keys[layer].index_copy_(0, self._slots[:, -1], k.float())
        values = self._values[layer].index_copy_(0, self._slots[:, -1], v)
        own_keys = F.embedding(self._slots, keys.flatten(1)).unflatten(2, q.shape[1:])  # [rows, S, h, d]
        scores = own_keys.mul_(q.float()[:, None]).sum(-1).mT  # [rows, h, S]
        weights = self._bias.add(scores, alpha=self._scale).softmax(-1)
        return weighted_sums(values, self._head_slots, weights.to(v.dtype))


class StaticKVCache:
    """For a GPU: every row takes every step, and no shape changes until `resize`.

    A beam scores the keys of all its pivot's beams, and a mask hides the others'. So each key is read once a step.
    """

    def __init__(self, sizes: TransformerConfig, pivots: int, beams: int, hardware: Hardware) -> None:
        shape = pivots, sizes.heads, 0, beams, sizes.head_width
        empty = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self._layers = [(empty, empty)] * sizes.decoder_layers  # keys and values, [A, h, S, W, d]
        self._scale = sizes.attention_scale

    def resize(self, kept: Tensor, steps: int) -> None:
        for layer, (keys, values) in enumerate(self._layers):
            room = 0, 0, 0, 0, 0, steps - keys.shape[2]
            self._layers[layer] = F.pad(keys[kept], room), F.pad(values[kept], room)

    def begin_step(self, position: Tensor, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        own = lineage[:, None, :, :, None] == torch.arange(lineage.shape[1], device=rows.device)
        self._mask = torch.where(own, bias[:, None, :, None], -math.inf).flatten(3)  # [A, h, W, S * W]
        self._position = position

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = self._layers[layer]
        q, k, v = (x.unflatten(0, (len(keys), -1)).transpose(1, 2) for x in (q, k, v))  # [A, h, W, d]
        keys.index_copy_(2, self._position, k[:, :, None])
        values.index_copy_(2, self._position, v[:, :, None])
        weights = self._mask.add(q @ keys.flatten(2, 3).mT, alpha=self._scale).softmax(-1)
        return (weights.to(v.dtype) @ values.flatten(2, 3)).transpose(1, 2).flatten(0, 1)


def weighted_sums(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """For each row of `indices`, the sum of those of the table's vectors by its `weights`, without copying them out."""
    by_index = weights.to(table.dtype).reshape_as(indices)
    sums = F.embedding_bag(indices, table.flatten(0, -2), mode="sum", per_sample_weights=by_index)
    return sums.view(*weights.shape[:-1], -1).to(weights.dtype)


class LayerKV(NamedTuple):
    """One decoder layer's keys and values of H and of the role table D."""

    keys: Tensor  # [N, h, d, T]
    values: Tensor  # [N, h, T, d]
    role_keys: Tensor  # [h, R, d]
    role_values: Tensor


class CrossKV(NamedTuple):
    """Cross-attention's: C = H + Z (Eq. 4) as the decoder reads it, without C ever being formed."""

    layers: list[LayerKV]
    roles: Tensor  # [N, K, T, R], one-hot
    padding: Tensor  # [N, 1, 1, T], 0 or -inf

    def select(self, paragraphs: Tensor) -> "CrossKV":
        layers = [own._replace(keys=own.keys[paragraphs], values=own.values[paragraphs]) for own in self.layers]
        return CrossKV(layers, self.roles[paragraphs], self.padding[paragraphs])

    def by_row(self, pivots: Tensor) -> "RowKV":
        """For rows that belong to these pivots, each below N * K."""
        _, h, t, d = self.layers[0].values.shape
        paragraphs = pivots // self.roles.shape[1]
        heads = (paragraphs[:, None] * h + torch.arange(h)).view(-1, 1)
        roles, padding = self.roles.flatten(0, 1).index_select(0, pivots), self.padding[paragraphs, 0]
        return RowKV(self.layers, roles, padding, heads * d + torch.arange(d), heads * t + torch.arange(t))


class RowKV(NamedTuple):
    """A CrossKV as a CPU's decoding step reads it: each row by itself, so that one which is done costs nothing."""

    layers: list[LayerKV]
    roles: Tensor  # [rows, T, R]
    padding: Tensor  # [rows, 1, T]
    key_indices: Tensor  # [rows * h, d], into the N * h * d vectors of the keys
    value_indices: Tensor  # [rows * h, T]
