"""The learning-rate schedule of both the generator and the reader."""

import torch


def set_learning_rate(optimizer: torch.optim.Optimizer, progress: float, warmup: float) -> None:
    """Rise to each group's `peak_lr` over the first `warmup` share of training, then fall linearly to zero."""
    share = max(0.0, min(progress / warmup, (1 - progress) / (1 - warmup)))
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * share
