"""What a reader is to find in each window: a question's own answer, or a teacher's spans with their probabilities.

Spans are in characters, so the teacher's tokenizer may differ from the reader's.
"""

import math
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgcore.datasets.squad import Answer, Question
from qgcore.reader.examples import Example
from qgcore.reader.model import Reader
from qgcore.reader.prediction import make_batches, span_logits
from qgcore.reader.windows import Window

SoftLabel = list[tuple[Answer | None, float]]  # each span with its probability; None is "no answer"

_TOP_SPANS = 20  # they hold nearly all of the probability
_WORD_PENALTY = 0.2  # in logits: off Wikipedia, readers' answers run longer than people's


class LabelledWindow(NamedTuple):
    """A window, with the label of its question."""

    window: Window
    label: SoftLabel


def label_windows(batch: Sequence[tuple[Example, list[Window]]], teacher: Reader | None) -> list[LabelledWindow]:
    """Label a batch's windows. Gold and unanswerable questions keep their own labels even if there is a teacher."""
    labels: list[SoftLabel] = []
    to_teach = {}
    for index, (example, _) in enumerate(batch):
        answers = example.question.answers
        labels.append([(answers[0] if answers else None, 1.0)])
        if example.generated and answers:
            to_teach[index] = example.question
    if teacher:
        for index, label in zip(to_teach, soft_labels(teacher, list(to_teach.values())), strict=True):
            labels[index] = label
    return [
        LabelledWindow(window, label) for (_, windows), label in zip(batch, labels, strict=True) for window in windows
    ]


@torch.inference_mode()
def soft_labels(teacher: Reader, questions: Sequence[Question]) -> list[SoftLabel]:
    """Find a teacher's likeliest spans. It may not abstain, since even its doubtful answers beat its student's."""
    logits: list[dict[Answer, float]] = [{} for _ in questions]
    max_tokens = teacher.windowing.answer_tokens
    for batch in make_batches(teacher, [(question.text, question.context) for question in questions]):
        spans = span_logits(batch, *teacher.logits(batch), max_tokens).flatten(1)
        top = spans.topk(min(_TOP_SPANS, spans.shape[1]))
        for window, values, positions in zip(batch, top.values.tolist(), top.indices.tolist(), strict=True):
            candidates = logits[window.pair_index]
            context = questions[window.pair_index].context
            for logit, position in zip(values, positions, strict=True):
                if logit > -math.inf:
                    first, further_tokens = divmod(position, max_tokens)
                    start, end = window.characters(first, first + further_tokens)
                    answer = Answer(context[start:end], start)
                    candidates[answer] = max(logit, candidates.get(answer, logit))  # windows overlap
    return [_to_probabilities(candidates) for candidates in logits]


def _to_probabilities(logits: dict[Answer, float]) -> SoftLabel:
    if not logits:
        return [(None, 1.0)]
    answers = nlargest(_TOP_SPANS, logits, key=logits.__getitem__)
    penalized = torch.tensor([logits[answer] - _WORD_PENALTY * len(answer.text.split()) for answer in answers])
    return list(zip(answers, penalized.softmax(0).tolist(), strict=True))


def cross_entropy(logits: Tensor, batch: Sequence[LabelledWindow]) -> Tensor:
    """Sum the windows' losses. `logits` is [windows, tokens, 2], and a span outside a window counts as no answer."""
    spans = max(len(label) for _, label in batch)
    tokens = np.zeros((len(batch), spans, 2), np.int64)
    probabilities = np.zeros((len(batch), spans, 1), np.float32)
    for row, (window, label) in enumerate(batch):
        for column, (answer, probability) in enumerate(label):
            tokens[row, column] = window.label(answer)
            probabilities[row, column] = probability
    targets = torch.from_numpy(tokens).to(logits.device, non_blocking=True)
    weights = torch.from_numpy(probabilities).to(logits.device, non_blocking=True)
    return -(logits.log_softmax(1).gather(1, targets) * weights).sum() / 2
