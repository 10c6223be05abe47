"""The steps before and after an int8 product, compiled by Numba so that each is one pass over memory.

Numba has no bfloat16, so the kernels take floats as integers of the same size. A bfloat16 is a float32's upper half.
"""

from collections.abc import Callable

import numpy as np
import torch
from numba import njit
from torch import Tensor

from qgcore.runtime.onednn import INT8_LEVELS, ZERO_POINT

_INTEGERS = {torch.float32: torch.int32, torch.bfloat16: torch.int16}
_MAGNITUDE_BITS = 0x7FFFFFFF
_SMALLEST_SCALE = np.float32(1e-30)


def quantize(x: Tensor, steps: int = INT8_LEVELS) -> tuple[Tensor, np.ndarray]:
    """Round [rows, width] to unsigned bytes, with so many steps on each side of zero. Also give each row's step."""
    levels = np.empty(x.shape, np.uint8)
    scales = np.empty(len(x), np.float32)
    _quantize(_bits(x.detach().contiguous()), np.float32(steps), levels, scales)
    return torch.from_numpy(levels), scales


def rescale(products: Tensor, scales: np.ndarray, bias: np.ndarray, dtype: torch.dtype) -> Tensor:
    """Multiply each row of a float32 product by its step size, and add the bias."""
    output = torch.empty_like(products, dtype=dtype)
    _rescale(products.numpy(), scales, bias, _bits(output))
    return output


def _compiled(kernel: Callable[..., None]) -> Callable[..., None]:
    """Compile a kernel at its first use, and keep the result on disk unless the machine is read-only."""
    try:
        return njit(cache=True, nogil=True)(kernel)
    except RuntimeError:
        return njit(nogil=True)(kernel)


def _bits(x: Tensor) -> np.ndarray:
    return x.view(_INTEGERS[x.dtype]).numpy()


@_compiled
def _quantize(bits: np.ndarray, steps: np.float32, levels: np.ndarray, scales: np.ndarray) -> None:
    shift = 32 - 8 * bits.itemsize
    for row in range(len(bits)):
        largest = np.int32(0)  # magnitudes compare as integers do, and only a maximum of integers is vectorised
        for column in range(bits.shape[1]):
            largest = max(largest, np.int32((bits[row, column] << shift) & _MAGNITUDE_BITS))
        scales[row] = max(np.int32(largest).view(np.float32) / steps, _SMALLEST_SCALE)
        inverse = np.float32(1) / scales[row]
        for column in range(bits.shape[1]):
            value = np.int32(bits[row, column] << shift).view(np.float32)
            levels[row, column] = np.int32(value * inverse + np.float32(ZERO_POINT + 0.5))  # the cast rounds down


@_compiled
def _rescale(products: np.ndarray, scales: np.ndarray, bias: np.ndarray, bits: np.ndarray) -> None:
    shift = 32 - 8 * bits.itemsize
    half_step = (1 << shift) >> 1
    for row in range(len(products)):
        scale = scales[row]
        for column in range(products.shape[1]):
            value = np.float32(products[row, column] * scale + bias[column])
            bits[row, column] = np.int32(value.view(np.int32) + half_step) >> shift
