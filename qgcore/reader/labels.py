"""What a reader is to find in each window: a question's own answer, or a teacher's spans with their probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgcore.reader.examples import Example
from qgcore.reader.model import Reader
from qgcore.reader.teacher import SoftLabel, soft_labels
from qgcore.reader.windows import Window


class Labelled(NamedTuple):
    window: Window
    label: SoftLabel


def labelled(batch: Sequence[tuple[Example, list[Window]]], teacher: Reader | None) -> list[Labelled]:
    """A gold question keeps its own answer, and an unanswerable one keeps having none."""
    labels: list[SoftLabel] = [[(next(iter(question.answers), None), 1.0)] for (question, _), _ in batch]
    if teacher:
        taught = {at: one.question for at, (one, _) in enumerate(batch) if one.generated and one.question.answers}
        for at, label in zip(taught, soft_labels(teacher, list(taught.values())), strict=True):
            labels[at] = label
    return [Labelled(window, label) for (_, windows), label in zip(batch, labels, strict=True) for window in windows]


def cross_entropy(logits: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """Summed over the windows, of `logits` [windows, tokens, start and end]. A span outside a window means none."""
    spans = max(len(label) for _, label in batch)
    tokens, probabilities = np.zeros((len(batch), spans, 2), np.int64), np.zeros((len(batch), spans, 1), np.float32)
    for row, (window, label) in enumerate(batch):
        for column, (answer, probability) in enumerate(label):
            tokens[row, column], probabilities[row, column] = window.label(answer), probability
    places, weights = (
        torch.from_numpy(array).to(logits.device, non_blocking=True) for array in (tokens, probabilities)
    )
    return -(logits.log_softmax(1).gather(1, places) * weights).sum() / 2
