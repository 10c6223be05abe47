"""Given questions, laid out for the decoder to read all their tokens in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.attention import Grid
from qgcore.pivot.model.windows import PAD
from qgcore.runtime.padding import pad


class Targets(NamedTuple):
    """Up to K questions of up to L tokens for each of N windows. A row is one of those tokens."""

    padded: Tensor  # [N, K, L], -1 at padding
    tokens: Tensor  # [rows]
    previous: Tensor  # [rows], the token before each
    grid: Grid


def stack_targets(questions: Sequence[Sequence[list[int]]], device: torch.device) -> Targets:
    """`questions` holds each window's, as tokens."""
    most = max(map(len, questions))
    rows = [row for own in questions for row in [*own, *[[]] * (most - len(own))]]
    padded = pad(rows, -1, device).unflatten(0, (len(questions), most))
    length = padded.shape[2]
    live = [index * length + at for index, row in enumerate(rows) for at in range(len(row))]
    grid = Grid((len(questions), most, length), pad([live], -1, device)[0])
    previous = F.pad(padded, (1, -1), value=PAD)
    return Targets(padded, padded.flatten()[grid.index], previous.flatten()[grid.index], grid)
