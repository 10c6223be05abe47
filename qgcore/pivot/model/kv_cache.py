"""The keys and values that the decoder keeps from step to step. batches.py names the shapes.

A search holds A pivots with W beams each, and has taken S steps. Self-attention's keys and values are written once, in
the slot of the beam that computed them, and are never copied when beams reorder. A beam finds those of its own tokens
by its lineage: the slot of its ancestor at each step.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.step_kernels import attend_to_question, attend_to_window
from qgcore.runtime.devices import Hardware
from qgcore.runtime.kernels.compiling import as_array, as_stored, run


class KVCache(Protocol):
    """The decoder's cache for self-attention."""

    def resize(self, kept: Tensor, steps: int) -> None:
        """Keep only these of the A pivots, with room for so many steps in all."""

    def begin_step(self, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        """Prepare step S for the `rows` among the A × W beams, from `lineage` [A, W, S] and `bias` [h, S]."""

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        """Store the keys and values of `qkv` [rows, 3, h, d], and compute each row's attention, [rows, h, d]."""


class SparseKVCache:
    """The cache for a CPU: any rows may take a step, and the others cost nothing."""

    def __init__(self, config: TransformerConfig, pivots: int, beams: int, max_steps: int, dtype: torch.dtype) -> None:
        shape = (config.decoder_layers, max_steps * beams * pivots, 2, config.heads, config.head_width)
        self._keys_and_values = as_stored(torch.empty(shape, dtype=dtype))
        self._pivots = torch.arange(pivots)
        self._entry_of = np.empty((max_steps, beams, pivots), np.int64)  # by step, slot and pivot
        self._used = 0  # entries are handed out in order, so those that no row needs take no memory
        self._scale = config.attention_scale

    def resize(self, kept: Tensor, steps: int) -> None:
        self._pivots = self._pivots[kept]

    def begin_step(self, lineage: Tensor, rows: Tensor, bias: Tensor) -> None:
        _, beams, steps = lineage.shape
        slots = lineage.flatten(0, 1)[rows].numpy()  # [rows, S]
        pivots = self._pivots[rows // beams].numpy()
        self._entry_of[steps - 1, slots[:, -1], pivots] = np.arange(self._used, self._used + len(rows))
        self._used += len(rows)
        self._entries = self._entry_of[np.arange(steps), slots, pivots[:, None]]  # [rows, S]
        self._bias = as_array(bias)

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        attended = torch.empty(len(qkv), *qkv.shape[2:])
        arguments = (as_array(qkv), self._keys_and_values[layer], self._entries, self._bias, self._scale)
        run(attend_to_question, len(qkv), attended.numel() * self._entries.shape[1], *arguments, attended.numpy())
        return attended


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

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        keys, values = (stored[:, :, : self._steps] for stored in self._layers[layer])
        query, key, value = (x.unflatten(0, (len(keys), -1)).transpose(1, 2) for x in qkv.to(keys.dtype).unbind(1))
        keys[:, :, -1].copy_(key)  # [A, h, W, d]
        values[:, :, -1].copy_(value)
        weights = self._mask.add(query @ keys.flatten(2, 3).mT, alpha=self._scale).softmax(-1)
        return (weights.to(value.dtype) @ values.flatten(2, 3)).transpose(1, 2).flatten(0, 1)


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


class RowKV:
    """A `CrossKV` as a CPU's decoding steps read it: any rows may take a step, and the others cost nothing."""

    def __init__(self, cross_kv: CrossKV) -> None:
        self._window_count, self._pivots_per_window = cross_kv.roles.shape[:2]
        self._lengths = cross_kv.padding_bias.flatten(1).isfinite().sum(1).numpy()
        roles = cross_kv.roles.flatten(0, 1)
        self._roles = (as_array(roles), as_array(roles.mT))
        self._layers = [
            (as_stored(layer.keys), as_stored(layer.values), as_array(layer.role_keys.mT), as_array(layer.role_values))
            for layer in cross_kv.layers
        ]

    def begin_step(self, pivots: Tensor) -> None:
        """Prepare a step for rows that belong to these pivots, which are sorted and each below N × K."""
        self._pivots = pivots.numpy()
        self._bounds = self._pivots.searchsorted(np.arange(self._window_count + 1) * self._pivots_per_window)

    def attend(self, layer: int, query: Tensor, scale: float) -> Tensor:
        """Attend from each row's query to its window. Both the query and the result are [rows, h, d]."""
        attended = torch.empty(query.shape)
        rows = (self._bounds, self._lengths, self._pivots, *self._roles, as_array(query))
        values = query.numel() * self._roles[0].shape[1]
        run(attend_to_window, self._window_count, values, *rows, *self._layers[layer], scale, attended.numpy())
        return attended
