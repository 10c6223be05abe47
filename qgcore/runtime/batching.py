"""Batches of similar lengths, so that little of the work goes into padding."""

import random
from collections.abc import Iterable, Sequence

_POOL_BATCHES = 32  # training sorts within pools of this many batches: little padding, yet each epoch's batches differ


def by_token_budget(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Indices, longest first, in batches of at most `budget` padded tokens: a pure function of the lengths."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batches and lengths[batches[-1][0]] * (len(batches[-1]) + 1) <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def shuffled(lengths: Sequence[int], sizes: Sequence[int], batch_size: int, rng: random.Random) -> list[list[int]]:
    """One epoch's batches of indices. Item i counts as `sizes[i]` examples towards `batch_size`."""

    def pack(indices: Iterable[int], capacity: int) -> list[list[int]]:
        groups: list[list[int]] = []
        filled = capacity
        for index in indices:
            if filled >= capacity:
                groups.append([])
                filled = 0
            groups[-1].append(index)
            filled += sizes[index]
        return groups

    pools = pack(rng.sample(range(len(lengths)), len(lengths)), batch_size * _POOL_BATCHES)
    batches = [batch for pool in pools for batch in pack(sorted(pool, key=lengths.__getitem__), batch_size)]
    rng.shuffle(batches)
    return batches
