"""What the generator's and the reader's training loops share: the learning-rate schedule, and fast dropout."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_RANDOM_LEVELS = 1 << 16


def set_learning_rate(optimizer: torch.optim.Optimizer, progress: float, warmup: float) -> None:
    """Rise to each group's `peak_lr` over the first `warmup` share of training, then fall linearly to zero."""
    share = max(0.0, min(progress / warmup, (1 - progress) / (1 - warmup)))
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * share


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Apply dropout, seeded by torch's generator.

    On a CPU, torch's own dropout draws its random numbers one at a time. This draws 16 bits an element, all at once.
    """
    if not (input.is_cpu and training and 0 < p < 1):
        return F.dropout(input, p, training, inplace)
    seed = int(torch.randint(1 << 62, ()))
    bits = np.random.SFC64(seed).random_raw(input.numel() // 4 + 1)
    keep = bits.view(np.uint16)[: input.numel()] >= round(p * _RANDOM_LEVELS)
    mask = torch.from_numpy(keep.view(np.uint8)).view(input.shape).to(input.dtype)
    return input * mask.mul_(1 / (1 - p))


class FastDropout(TorchFunctionMode):
    """A context in which any model's calls of torch's dropout go to `dropout` instead."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.dropout:
            func = dropout
        return func(*args, **(kwargs or {}))
