"""The small product, the exponential and the softmax that kernels are built from. Rows must be contiguous."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from qgcore.runtime.kernels.vectors import LANES, full, largest, load, power_of_two, prefetch, store, total

_ROUNDER = 1.5 * 2**23  # adding it leaves a float32 no bits for a fraction
_EXPONENT_LIMIT = 60.0  # the result is then far from subnormal numbers, which are slow
_LOG_2 = math.log(2)


@register_jitable(forceinline=True)
def nearest_whole(x: Any) -> Any:
    """Round each lane of a vector to a whole number."""
    return x + _ROUNDER - _ROUNDER


@register_jitable(forceinline=True)
def exp(x: Any) -> Any:
    """Compute the exponential of a vector to five parts in a million, with x held between -60 and 60."""
    x = min(_EXPONENT_LIMIT, max(-_EXPONENT_LIMIT, x))
    whole = nearest_whole(x * (1 / _LOG_2))
    rest = x - whole * _LOG_2
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))))
    return series * power_of_two(whole)


@register_jitable
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, accumulate: bool) -> None:
    """Write a @ b to `out`, or add it. `a` may have any strides, and `b` may have more rows and columns than are used.

    Four rows are computed together, so that each vector of `b` is loaded once for all of them. A `b` in float16
    is one of a run of stored keys or values, far too long for the cache, so the next is fetched meanwhile.
    """
    last = len(a) - 1
    for column in range(0, out.shape[1], LANES):
        for row0 in range(0, len(a), 4):
            row1 = min(row0 + 1, last)
            row2 = min(row0 + 2, last)
            row3 = min(row0 + 3, last)
            sum0 = sum1 = sum2 = sum3 = full(0)
            if accumulate:
                sum0 = load(out, (row0, column), 0)
                sum1 = load(out, (row1, column), 0)
                sum2 = load(out, (row2, column), 0)
                sum3 = load(out, (row3, column), 0)
            for inner in range(a.shape[1]):
                vector = load(b, (inner, column), 0)
                if b.itemsize == 2:
                    prefetch(b, (inner + len(b), column))
                sum0 = sum0 + a[row0, inner] * vector
                sum1 = sum1 + a[row1, inner] * vector
                sum2 = sum2 + a[row2, inner] * vector
                sum3 = sum3 + a[row3, inner] * vector
            store(out, (row0, column), sum0)
            store(out, (row1, column), sum1)
            store(out, (row2, column), sum2)
            store(out, (row3, column), sum3)


@register_jitable
def softmax(scores: np.ndarray, scale: float, bias: np.ndarray) -> None:
    """Replace each row of `scores` by softmax(scale × scores + bias). `bias` may be larger than `scores`."""
    rows, width = scores.shape
    for row in range(rows):
        peak = full(-np.inf)
        for column in range(0, width, LANES):
            vector = load(scores, (row, column), -np.inf) * scale + load(bias, (row, column), 0)
            peak = max(peak, vector)
            store(scores, (row, column), vector)
        shift = largest(peak)
        sums = full(0)
        for column in range(0, width, LANES):
            vector = exp(load(scores, (row, column), -np.inf) - shift)
            sums = sums + vector
            store(scores, (row, column), vector)
        inverse = np.float32(1) / total(sums)
        for column in range(0, width, LANES):
            store(scores, (row, column), load(scores, (row, column), 0) * inverse)


@register_jitable
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """Write a matrix's transpose into the corner of `out`."""
    for start in range(0, len(matrix), 16):  # so few rows stay in the cache, whatever their stride
        for column in range(matrix.shape[1]):
            for row in range(start, min(start + 16, len(matrix))):
                out[column, row] = matrix[row, column]


@register_jitable
def scratch(rows: int, columns: int) -> np.ndarray:
    """Allocate a matrix of zeros whose rows hold whole vectors, and start on a cache line."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)
