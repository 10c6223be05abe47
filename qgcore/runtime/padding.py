"""Rows of different lengths as one tensor."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def pad(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), value, np.int64)
    for own, row in zip(padded, rows, strict=True):
        own[: len(row)] = row
    return torch.from_numpy(padded).to(device, non_blocking=True)  # or the host would wait for all earlier work
