"""Self-attention within sequences that are packed end to end, so that no work goes into padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from qgcore.runtime.kernels.compiling import as_array, compiled, run
from qgcore.runtime.kernels.primitives import multiply, scratch, softmax, transpose
from qgcore.runtime.kernels.vectors import LANES, full, load, store, total


def attend_packed(
    lengths: Sequence[int], heads: int, qkv: Tensor, scale: float | None = None, bias: Tensor | None = None
) -> Tensor:
    """Compute self-attention in float32, from [all tokens, 3 × width] to [all tokens, width].

    Args:
        lengths: The tokens of each sequence.
        heads: The number of heads.
        qkv: The queries, keys and values, side by side. Only this gets a gradient.
        scale: The factor of the scores. The default is one over the root of a head's width.
        bias: What is added to the scores, by how far a key is past its query. It is [heads, 2 T - 1], from 1 - T to
            T - 1, where no sequence is longer than T.
    """
    qkv = qkv.float().unflatten(1, (3, heads, -1))
    offsets = np.zeros((heads, 2 * max(lengths) + 1), np.float32) if bias is None else as_array(bias)
    by_position = np.lib.stride_tricks.sliding_window_view(offsets, (offsets.shape[1] + 1) // 2, axis=1)[:, ::-1]
    bounds = np.cumsum([0, *lengths])
    return _Attention.apply(qkv, bounds, by_position, scale or qkv.shape[-1] ** -0.5).flatten(1)


class _Attention(torch.autograd.Function):
    """The backward pass computes the weights again, which is about as quick as reading them from memory."""

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, bounds: np.ndarray, bias: np.ndarray, scale: float) -> Tensor:
        tokens, _, heads, head_width = qkv.shape
        attended = qkv.new_empty(tokens, heads, head_width)
        ctx.save_for_backward(qkv)
        ctx.settings = (bounds, bias, scale)
        run(_forward, heads, qkv.numel(), as_array(qkv), *ctx.settings, as_array(attended))
        return attended

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (qkv,) = ctx.saved_tensors
        qkv_gradient = qkv.new_empty(qkv.shape)
        arrays = (as_array(qkv), *ctx.settings, as_array(gradient), as_array(qkv_gradient))
        run(_backward, qkv.shape[2], qkv.numel(), *arrays)
        return qkv_gradient, None, None, None


@register_jitable
def _multiply_transposed(a: np.ndarray, b: np.ndarray, transposed: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Compute a @ b.T within `out`, and return that part of it. `transposed` is room for b.T."""
    transpose(b, transposed)
    multiply(a, transposed, out[:, : -(-len(b) // LANES) * LANES], False)
    return out[: len(a), : len(b)]


@compiled
def _forward(
    first_head: int, stop: int, qkv: np.ndarray, bounds: np.ndarray, bias: np.ndarray, scale: float, out: np.ndarray
) -> None:
    longest = bias.shape[1]
    transposed = scratch(qkv.shape[3], longest)
    scores = scratch(longest, longest)
    for sequence in range(len(bounds) - 1):
        tokens = slice(bounds[sequence], bounds[sequence + 1])
        for head in range(first_head, stop):
            weights = _multiply_transposed(qkv[tokens, 0, head], qkv[tokens, 1, head], transposed, scores)
            softmax(weights, scale, bias[head])
            multiply(weights, qkv[tokens, 2, head], out[tokens, head], False)


@compiled
def _backward(
    first_head: int,
    stop: int,
    qkv: np.ndarray,
    bounds: np.ndarray,
    bias: np.ndarray,
    scale: float,
    gradient: np.ndarray,
    out: np.ndarray,
) -> None:
    longest = bias.shape[1]
    transposed = scratch(qkv.shape[3], longest)
    scores = scratch(longest, longest)
    score_gradients = scratch(longest, longest)
    for sequence in range(len(bounds) - 1):
        tokens = slice(bounds[sequence], bounds[sequence + 1])
        for head in range(first_head, stop):
            queries = qkv[tokens, 0, head]
            keys = qkv[tokens, 1, head]
            weights = _multiply_transposed(queries, keys, transposed, scores)
            softmax(weights, scale, bias[head])
            changes = _multiply_transposed(gradient[tokens, head], qkv[tokens, 2, head], transposed, score_gradients)
            _softmax_backward(weights, scale, changes)
            multiply(changes, keys, out[tokens, 0, head], False)
            multiply(changes.T, queries, out[tokens, 1, head], False)
            multiply(weights.T, gradient[tokens, head], out[tokens, 2, head], False)


@register_jitable
def _softmax_backward(weights: np.ndarray, scale: float, gradient: np.ndarray) -> None:
    """Turn the gradient of a softmax's weights into that of its scores."""
    rows, width = weights.shape
    for row in range(rows):
        sums = full(0)
        for column in range(0, width, LANES):
            sums = sums + load(weights, (row, column), 0) * load(gradient, (row, column), 0)
        mean = total(sums)
        for column in range(0, width, LANES):
            index = (row, column)
            store(gradient, index, (load(gradient, index, 0) - mean) * load(weights, index, 0) * scale)
