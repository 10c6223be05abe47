"""The keys and values that the decoder keeps from step to step. See attention.py for the shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.model.layers import Sizes
from qgcore.runtime.device import Hardware


class KVCache:
    """Self-attention's, in slots that are written once. When beams reorder, only the table of their slots changes."""

    def __init__(self, sizes: Sizes, rows: int, capacity: int, hardware: Hardware) -> None:
        shape = sizes.decoder_layers, capacity, sizes.heads, sizes.head_width
        self.keys = torch.empty(shape, device=hardware.device)  # float32, as they are multiplied element by element
        self.values = torch.empty(shape, device=hardware.device, dtype=hardware.dtype)
        self.slots = torch.empty(rows, 0, device=hardware.device, dtype=torch.long)  # [rows, steps]
        self.newest = slice(0, 0)  # the slots of the current step

    @property
    def steps(self) -> int:
        return self.slots.shape[1]

    def add_step(self, parents: Tensor) -> None:
        """Make room for a step whose row i continues the last step's row `parents[i]`."""
        self.newest = slice(self.newest.stop, self.newest.stop + len(parents))
        new_slots = torch.arange(self.newest.start, self.newest.stop, device=parents.device)
        self.slots = torch.cat([self.slots[parents], new_slots[:, None]], dim=1)
        heads = torch.arange(self.keys.shape[2], device=parents.device)
        self.head_slots = (self.slots[:, None] * len(heads) + heads[:, None]).flatten(0, 1)  # [rows * h, steps]


class LayerKV(NamedTuple):
    """One decoder layer's keys and values of H and of the role table D."""

    keys: Tensor  # [N, h, T, d]
    values: Tensor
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
