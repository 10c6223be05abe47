"""A stronger reader as a teacher: its likeliest spans for each question, with their probabilities."""

import math
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgcore.corpus.teacher_spans import SoftLabel, WeightedSpan
from qgcore.datasets.squad import Answer
from qgcore.paragraph import Span
from qgcore.reader.model import Reader
from qgcore.reader.prediction import load_reader, make_batches, span_logits
from qgcore.reader.settings import ReadingSettings
from qgcore.reader.windows import Window, stripped_span
from qgcore.runtime import devices
from qgcore.storage import hub

_TOP_SPANS = 20  # they hold nearly all of the probability
_WORD_PENALTY = 0.2  # in logits: off Wikipedia, readers' answers run longer than people's


class TeacherAnswer(NamedTuple):
    """What a teacher makes of one question."""

    label: SoftLabel  # empty if the context has no span to give
    margin: float  # by how many logits it prefers its best span to no answer


def load_teacher(source: hub.ModelRef, device: str) -> Reader:
    """Load a teacher in the device's fastest precision. It reads long questions whole, and may give long answers."""
    return load_reader(source, devices.choose(device, allow_int8=True), ReadingSettings())


@torch.inference_mode()
def label_questions(teacher: Reader, pairs: Sequence[tuple[str, str]]) -> list[TeacherAnswer]:
    """Label each (question, context). The teacher may not abstain, as even its doubtful answers beat its student's."""
    max_tokens = teacher.windowing.answer_tokens

    def read(batch: Sequence[Window]) -> tuple[Tensor, Tensor, Tensor]:
        start, end = teacher.logits(batch)
        spans = span_logits(batch, start, end, max_tokens).flatten(1)
        top = spans.topk(min(_TOP_SPANS, spans.shape[1]))
        return top.values, top.indices, start[:, 0] + end[:, 0]

    logits: list[dict[Span, float]] = [{} for _ in pairs]
    no_answer_logits = [math.inf] * len(pairs)
    # Nothing is fetched until all are launched, so that a GPU works while the next batch is laid out.
    for batch, results in list(devices.retry_on_oom(read, make_batches(teacher, pairs))):
        for window, values, positions, no_answer in zip(batch, *(result.tolist() for result in results), strict=True):
            index = window.pair_index
            _, context = pairs[index]
            no_answer_logits[index] = min(no_answer_logits[index], no_answer)
            for logit, position in zip(values, positions, strict=True):
                if logit > -math.inf:
                    first, further_tokens = divmod(position, max_tokens)
                    start, end = window.characters(first, first + further_tokens)
                    span = stripped_span(Answer(context[start:end], start))  # a token may begin with its space
                    if span[0] < span[1]:
                        logits[index][span] = max(logit, logits[index].get(span, logit))  # windows overlap
    return [
        TeacherAnswer(_to_label(spans, context), max(spans.values(), default=-math.inf) - no_answer)
        for (_, context), spans, no_answer in zip(pairs, logits, no_answer_logits, strict=True)
    ]


def _to_label(logits: dict[Span, float], context: str) -> SoftLabel:
    """Turn the best spans' logits into probabilities, tilted towards the short ones."""
    if not logits:
        return ()
    spans = nlargest(_TOP_SPANS, logits, key=logits.__getitem__)
    penalized = np.array([logits[start, end] - _WORD_PENALTY * len(context[start:end].split()) for start, end in spans])
    weights = np.exp(penalized - penalized.max())
    probabilities = (weights / weights.sum()).astype(np.float32)  # as a corpus stores them
    label = [WeightedSpan(*span, weight) for span, weight in zip(spans, probabilities.tolist(), strict=True)]
    return tuple(sorted(label, key=lambda span: -span.probability))
