"""A CPU's kernels for the attention of one decoding step. attention.py and kv_cache.py explain what they compute.

Keys and values may be in float16, since reading them is most of the time. batches.py names the shapes.
"""

import numpy as np

from qgcore.runtime.kernels.compiling import compiled
from qgcore.runtime.kernels.primitives import multiply, scratch, softmax
from qgcore.runtime.kernels.vectors import LANES, full, load, store, total


@compiled
def attend_to_question(
    start: int,
    stop: int,
    qkv: np.ndarray,  # [rows, 3, h, d]
    cache: np.ndarray,  # [entries, 2, h, d]
    entries: np.ndarray,  # [rows, S], of which the last is the step's own
    bias: np.ndarray,  # [h, S]
    scale: float,
    out: np.ndarray,  # [rows, h, d]
) -> None:
    """Store each row's key and value, and attend to those of its tokens so far."""
    _, _, heads, head_width = qkv.shape
    steps = entries.shape[1]
    scores = scratch(heads, steps)[:, :steps]
    for row in range(start, stop):
        for part in range(2):
            for head in range(heads):
                for column in range(0, head_width, LANES):
                    store(cache, (entries[row, -1], part, head, column), load(qkv, (row, 1 + part, head, column), 0))
        for step in range(steps):
            for head in range(heads):
                sums = full(0)
                for column in range(0, head_width, LANES):
                    key = load(cache, (entries[row, step], 0, head, column), 0)
                    sums = sums + key * load(qkv, (row, 0, head, column), 0)
                scores[head, step] = total(sums)
        softmax(scores, scale, bias)
        for head in range(heads):
            for column in range(0, head_width, LANES):
                sums = full(0)
                for step in range(steps):
                    sums = sums + scores[head, step] * load(cache, (entries[row, step], 1, head, column), 0)
                store(out, (row, head, column), sums)


@compiled
def attend_to_window(
    start: int,
    stop: int,
    bounds: np.ndarray,  # [N + 1], of each window's rows
    lengths: np.ndarray,  # [N]
    pivots: np.ndarray,  # [rows], each below N × K
    roles: np.ndarray,  # [N × K, T, R]
    transposed_roles: np.ndarray,  # [N × K, R, T]
    queries: np.ndarray,  # [rows, h, d]
    keys: np.ndarray,  # [N, h, d, T]
    values: np.ndarray,  # [N, h, T, d]
    role_keys: np.ndarray,  # [h, d, R]
    role_values: np.ndarray,  # [h, R, d]
    scale: float,
    out: np.ndarray,  # [rows, h, d]
) -> None:
    """Attend from each window's rows together, so that its keys and values are read once."""
    heads = queries.shape[1]
    _, tokens, role_count = roles.shape
    no_bias = scratch(heads, tokens)
    for window in range(start, stop):
        rows = slice(bounds[window], bounds[window + 1])
        count = rows.stop - rows.start
        if not count:
            continue
        length = lengths[window]
        scores = scratch(count * heads, tokens).reshape(count, heads, -1)
        by_role = scratch(count * heads, role_count).reshape(count, heads, -1)
        for head in range(heads):
            multiply(queries[rows, head], keys[window, head], scores[:, head], False)
            multiply(queries[rows, head], role_keys[head], by_role[:, head], False)
        for row in range(count):
            pivot = pivots[rows.start + row]
            multiply(by_role[row, :, :role_count], transposed_roles[pivot], scores[row], True)
            softmax(scores[row, :, :length], scale, no_bias)
            multiply(scores[row, :, :length], roles[pivot], by_role[row], False)
        for head in range(heads):
            multiply(scores[:, head, :length], values[window, head], out[rows, head], False)
            multiply(by_role[:, head, :role_count], role_values[head], out[rows, head], True)
