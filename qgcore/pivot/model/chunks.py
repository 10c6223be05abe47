"""A CPU's inference runs over a few windows at a time: these stay in the cache, and need little padding."""

import torch
from torch import Tensor

_CPU_TOKENS = 512

Chunk = tuple[slice, slice]  # of [N, T]


def chunks(real: Tensor) -> list[Chunk]:
    """Runs of the windows `real` [N, T], each cut to its longest. On a GPU, and in training, the batch is one chunk."""
    if torch.is_grad_enabled() or not real.is_cpu:
        return [(slice(None), slice(None))]
    lengths, found, first = real.sum(1).tolist(), [], 0
    for stop in range(1, len(lengths) + 1):
        if stop == len(lengths) or max(lengths[first : stop + 1]) * (stop + 1 - first) > _CPU_TOKENS:
            found.append((slice(first, stop), slice(max(lengths[first:stop]))))
            first = stop
    return found


def joined(parts: list[Tensor], own: list[Chunk], real: Tensor, padding: float = 0.0) -> Tensor:
    """The chunks' results, each [n, t, ...], as [N, T, ...]."""
    if parts[0].shape[:2] == real.shape:
        return parts[0]
    whole = parts[0].new_full((*real.shape, *parts[0].shape[2:]), padding)
    for chunk, part in zip(own, parts, strict=True):
        whole[chunk] = part
    return whole
