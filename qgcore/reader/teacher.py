"""Soft labels: the spans that a stronger reader thinks likely, in characters, so that its tokenizer may differ."""

import math
from collections.abc import Sequence
from heapq import nlargest

import torch

from qgcore.datasets.squad import Answer, Question
from qgcore.reader.model import Reader
from qgcore.reader.prediction import in_batches
from qgcore.reader.spans import span_logits

SoftLabel = list[tuple[Answer | None, float]]  # each with its probability

_SPANS = 20  # they hold nearly all of the probability
_WORD_PENALTY = 0.2  # in logits: off Wikipedia, readers' answers run longer than people's


@torch.inference_mode()
def soft_labels(teacher: Reader, questions: Sequence[Question]) -> list[SoftLabel]:
    """The teacher must answer, since even its doubtful answers are better than its student's."""
    logits: list[dict[Answer, float]] = [{} for _ in questions]
    longest = teacher.windowing.answer_tokens
    for batch in in_batches(teacher, [(question.text, question.context) for question in questions]):
        top, places = span_logits(batch, *teacher.logits(batch), longest).flatten(1).topk(_SPANS)
        for window, own, own_places in zip(batch, top.tolist(), places.tolist(), strict=True):
            found, context = logits[window.source], questions[window.source].context
            for logit, (first, extra) in zip(own, (divmod(place, longest) for place in own_places), strict=True):
                if logit > -math.inf:
                    first -= window.context_start
                    start, end = window.offsets.item(first, 0), window.offsets.item(first + extra, 1)
                    answer = Answer(context[start:end], start)
                    found[answer] = max(logit, found.get(answer, logit))  # windows overlap
    return list(map(_softmax, logits))


def _softmax(logits: dict[Answer, float]) -> SoftLabel:
    answers = nlargest(_SPANS, logits, key=logits.__getitem__)
    probabilities = (
        torch.tensor([logits[one] - _WORD_PENALTY * len(one.text.split()) for one in answers]).softmax(0).tolist()
    )
    return list(zip(answers, probabilities, strict=True)) or [(None, 1.0)]
