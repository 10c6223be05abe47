"""The steps before and after an int8 product, and T5's norm. Each is one pass over the memory of [rows, width]."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from qgcore.runtime.kernels.compiling import as_array, as_stored, compiled, run
from qgcore.runtime.kernels.primitives import exp, nearest_whole
from qgcore.runtime.kernels.vectors import LANES, full, largest, load, store, total
from qgcore.runtime.onednn import INT8_LEVELS, ZERO_POINT

_SMALLEST_SCALE = 1e-30

# Each activation is x × sigmoid(a x + b x³), for these (a, b). The exact GELU is within 0.0005 of the other.
_GELU = (2 * math.sqrt(2 / math.pi), 2 * math.sqrt(2 / math.pi) * 0.044715)
_SIGMOID_TERMS = {"none": (0.0, 0.0), "gelu": _GELU, "exact_gelu": _GELU, "silu": (1.0, 0.0), "relu": (1e9, 0.0)}


class Quantized(NamedTuple):
    """A matrix as unsigned bytes around `ZERO_POINT`, [rows, width], with each row's step."""

    levels: Tensor
    scales: np.ndarray


def quantize(x: Tensor, steps: int = INT8_LEVELS) -> Quantized:
    """Round each row of x to so many steps on each side of zero."""
    levels = torch.empty(x.shape, dtype=torch.uint8)
    scales = np.empty(len(x), np.float32)
    run(_quantize, len(x), x.numel(), as_stored(x), steps, levels.numpy(), scales)
    return Quantized(levels, scales)


def quantize_transposed(x: Tensor, factors: np.ndarray, steps: int = INT8_LEVELS) -> Quantized:
    """Multiply each row of x by its factor, and quantize the transpose. That is a view, as moving bytes is slow.

    Each value's rounding error is carried over to the next row's, so a column keeps its sum. Otherwise the many small
    gradients that balance an answer's large one would all round to zero, which cost a reader 4 F1.
    """
    levels = torch.empty(x.shape, dtype=torch.uint8)
    scales = np.zeros(x.shape[1], np.float32)
    vectors = math.ceil(x.shape[1] / LANES)
    run(_quantize_columns, vectors, x.numel(), as_stored(x), factors, steps, levels.numpy(), scales)
    return Quantized(levels.T, scales)


def rescale(
    products: Tensor, scales: np.ndarray, columns: np.ndarray, activation: str, gated: bool, dtype: torch.dtype
) -> Tensor:
    """Turn a product of bytes into a layer's output. This may reuse the product's memory.

    Args:
        products: The sums, [rows, width].
        scales: Each row's step.
        columns: Each column's sum for a row of zeros, its step and its bias, [3, width].
        activation: The name of the activation.
        gated: Whether to activate only the first half of each row, and multiply it by the second half.
        dtype: The output's precision.
    """
    if dtype == torch.float32 and not gated:
        output = products.view(dtype)
    else:
        output = torch.empty(len(scales), products.shape[1] // (2 if gated else 1), dtype=dtype)
    arguments = (products.numpy(), scales, columns, *_SIGMOID_TERMS[activation], as_stored(output))
    run(_rescale, len(scales), products.numel(), *arguments)
    return output


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    """Divide each row by its root mean square, and multiply it by the weight. No gradient passes."""
    rows = as_array(x).reshape(-1, len(weight))
    output = torch.empty(x.shape)
    run(_rms_norm, len(rows), rows.size, rows, as_array(weight), epsilon, output.numpy().reshape(rows.shape))
    return output


@compiled
def _quantize(start: int, stop: int, x: np.ndarray, steps: int, levels: np.ndarray, scales: np.ndarray) -> None:
    for row in range(start, stop):
        peak = full(0)
        for column in range(0, x.shape[1], LANES):
            vector = load(x, (row, column), 0)
            peak = max(peak, max(vector, 0 - vector))
        scales[row] = max(largest(peak) / steps, _SMALLEST_SCALE)
        inverse = 1 / scales[row]
        for column in range(0, x.shape[1], LANES):
            store(levels, (row, column), load(x, (row, column), 0) * inverse + (ZERO_POINT + 0.5))


@compiled
def _quantize_columns(
    start: int, stop: int, x: np.ndarray, factors: np.ndarray, steps: int, levels: np.ndarray, scales: np.ndarray
) -> None:
    columns = range(start * LANES, stop * LANES, LANES)
    for row in range(len(x)):
        for column in columns:
            vector = load(x, (row, column), 0) * factors[row]
            store(scales, (column,), max(load(scales, (column,), 0), max(vector, 0 - vector)))
    inverses = np.empty_like(scales)
    for column in columns:
        vector = max(load(scales, (column,), 0) / (steps - 0.5), _SMALLEST_SCALE)  # leaves room for an error
        store(scales, (column,), vector)
        store(inverses, (column,), 1 / vector)
    errors = np.zeros_like(scales)
    for row in range(len(x)):
        for column in columns:
            vector = load(x, (row, column), 0) * factors[row] * load(inverses, (column,), 0) + load(
                errors, (column,), 0
            )
            rounded = nearest_whole(vector)
            store(errors, (column,), vector - rounded)
            store(levels, (row, column), rounded + ZERO_POINT)


@compiled
def _rescale(
    start: int, stop: int, x: np.ndarray, scales: np.ndarray, columns: np.ndarray, a: float, b: float, out: np.ndarray
) -> None:
    width = out.shape[1]
    for row in range(start, stop):
        for column in range(0, width, LANES):
            vector = _dequantize(x, scales, columns, row, column)
            if a:
                vector = vector * _sigmoid(vector * (a + b * vector * vector))
            if width < x.shape[1]:
                vector = vector * _dequantize(x, scales, columns, row, width + column)
            store(out, (row, column), vector)


@register_jitable(forceinline=True)
def _dequantize(x: np.ndarray, scales: np.ndarray, columns: np.ndarray, row: int, column: int) -> Any:
    sums = load(x, (row, column), 0) - load(columns, (0, column), 0)
    return sums * scales[row] * load(columns, (1, column), 0) + load(columns, (2, column), 0)


@register_jitable(forceinline=True)
def _sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(0 - x))


@compiled
def _rms_norm(start: int, stop: int, x: np.ndarray, weight: np.ndarray, epsilon: float, out: np.ndarray) -> None:
    width = x.shape[1]
    for row in range(start, stop):
        squares = full(0)
        for column in range(0, width, LANES):
            vector = load(x, (row, column), 0)
            squares = squares + vector * vector
        inverse = 1 / math.sqrt(total(squares) / width + epsilon)
        for column in range(0, width, LANES):
            store(out, (row, column), load(x, (row, column), 0) * inverse * load(weight, (column,), 0))
