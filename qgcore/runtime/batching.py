"""Batches of similar lengths, so that little of the work goes into padding."""

import random
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

# Training sorts by length within pools of this many batches. That pads little, yet each epoch's batches differ.
_POOL_BATCHES = 32


def by_token_budget(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group indices, longest first, into batches of at most `budget` padded tokens. An overlong item goes alone."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batches and lengths[batches[-1][0]] * (len(batches[-1]) + 1) <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def shuffled(lengths: Sequence[int], sizes: Sequence[int], batch_size: int, rng: random.Random) -> list[list[int]]:
    """Draw one epoch's batches of indices. Item i counts as `sizes[i]` examples towards `batch_size`."""
    order = rng.sample(range(len(lengths)), len(lengths))
    batches = []
    for pool in _fill_groups(order, sizes, batch_size * _POOL_BATCHES):
        batches += _fill_groups(sorted(pool, key=lambda index: lengths[index]), sizes, batch_size)
    rng.shuffle(batches)
    return batches


def _fill_groups(indices: Iterable[int], sizes: Sequence[int], capacity: int) -> list[list[int]]:
    """Split the indices in order, starting a new group once the sizes in the last one reach `capacity`."""
    groups: list[list[int]] = []
    filled = capacity
    for index in indices:
        if filled >= capacity:
            groups.append([])
            filled = 0
        groups[-1].append(index)
        filled += sizes[index]
    return groups


def pad(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> Tensor:
    """Stack rows of different lengths into one tensor, [rows, longest], filled up with `value`."""
    padded = np.full((len(rows), max(map(len, rows))), value, np.int64)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    # A blocking copy would make the host wait for all of the device's earlier work.
    return torch.from_numpy(padded).to(device, non_blocking=True)
