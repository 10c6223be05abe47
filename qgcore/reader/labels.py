"""What a reader is to find in each window: a question's own answer, or a teacher's spans with their probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgcore.corpus.teacher_spans import SoftLabel, WeightedSpan
from qgcore.datasets.squad import Question
from qgcore.reader.examples import Example
from qgcore.reader.model import Reader
from qgcore.reader.teacher import label_questions
from qgcore.reader.windows import Window, stripped_span

NO_ANSWER = (WeightedSpan(0, 0, 1.0),)  # no window holds an empty span


class LabelledWindow(NamedTuple):
    """A window, with the label of its question."""

    window: Window
    label: SoftLabel


def own_label(question: Question) -> SoftLabel:
    """Give all of the probability to a question's first answer."""
    return (WeightedSpan(*stripped_span(question.answers[0]), 1.0),) if question.answers else NO_ANSWER


def label_windows(batch: Sequence[tuple[Example, list[Window]]], teacher: Reader | None) -> list[LabelledWindow]:
    """Label a batch's windows with their stored labels, or else with their own answers.

    A `teacher` labels the generated questions that have an answer and no stored label.
    """
    labels = [example.label for example, _ in batch]
    if teacher:
        unlabelled = {
            index: (question.text, question.context)
            for index, ((question, generated, label), _) in enumerate(batch)
            if generated and question.answers and not label
        }
        for index, answer in zip(unlabelled, label_questions(teacher, list(unlabelled.values())), strict=True):
            labels[index] = answer.label
    return [
        LabelledWindow(window, label or own_label(example.question))
        for (example, windows), label in zip(batch, labels, strict=True)
        for window in windows
    ]


def cross_entropy(logits: Tensor, batch: Sequence[LabelledWindow]) -> Tensor:
    """Sum the windows' losses. `logits` is [windows, tokens, 2], and a span outside a window counts as no answer."""
    most_spans = max(len(label) for _, label in batch)
    tokens = np.zeros((len(batch), most_spans, 2), np.int64)
    probabilities = np.zeros((len(batch), most_spans, 1), np.float32)
    for row, (window, label) in enumerate(batch):
        spans = np.array(label)  # [spans, 3]: the start, the end and the probability
        tokens[row, : len(label)] = window.find_tokens(spans[:, :2])
        probabilities[row, : len(label)] = spans[:, 2:]
    targets = torch.from_numpy(tokens).to(logits.device, non_blocking=True)
    weights = torch.from_numpy(probabilities).to(logits.device, non_blocking=True)
    return -(logits.log_softmax(1).gather(1, targets) * weights).sum() / 2
