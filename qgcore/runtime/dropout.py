"""Dropout for training on a CPU, where torch's own draws its random numbers one at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_LEVELS = 1 << 16


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """As torch's own, and seeded by torch's generator, but with 16 random bits an element."""
    if not (input.is_cpu and training and 0 < p < 1):
        return F.dropout(input, p, training, inplace)
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(input.numel() // 4 + 1)
    kept = bits.view(np.uint16)[: input.numel()] >= round(p * _LEVELS)
    return input * torch.from_numpy(kept.view(np.uint8)).view(input.shape).to(input.dtype).mul_(1 / (1 - p))


class QuickDropout(TorchFunctionMode):
    """Within it, any model's calls of torch's dropout come here."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (dropout if func is F.dropout else func)(*args, **(kwargs or {}))
