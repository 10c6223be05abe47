"""Drawing a question's tokens at random, the same ones whatever batch its paragraph falls in."""

import random
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

TOP_K = 20  # a small model's tail is mostly ungrammatical


def uniform_draws(keys: Iterable[str], steps: int, device: torch.device) -> Tensor:
    """[keys, steps] in [0, 1). Each row depends on its key alone."""
    draws = np.array([[rng.random() for _ in range(steps)] for rng in map(random.Random, keys)], np.float32)
    return torch.from_numpy(draws).to(device, non_blocking=True)


def sample(log_probabilities: Tensor, draws: Tensor, temperature: float) -> Tensor:
    """A column of each row, [rows, 1]: where its draw falls among the cumulative probabilities of the likeliest."""
    top, columns = log_probabilities.topk(min(TOP_K, log_probabilities.shape[1]))
    cumulative = (top / temperature).softmax(-1).cumsum(-1)
    return columns.gather(1, (cumulative[:, :-1] <= draws[:, None]).sum(1, keepdim=True))
