"""A reader's answers: the best span over all windows of a context."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.datasets.squad import Answer, Question
from qgcore.progress import Progress
from qgcore.reader.model import Reader
from qgcore.reader.windows import Window
from qgcore.runtime import batching, device
from qgcore.runtime.encoders import tune_for_inference
from qgcore.storage import hub
from qgcore.text import MAX_ANSWER_CHARACTERS

_BATCH_TOKENS = {"cpu": 1536, "cuda": 32768}  # on a CPU, larger batches fall out of the cache


class Prediction(NamedTuple):
    text: str = ""
    start: int = 0
    logit: float = -math.inf  # of the start and the end, summed
    confidence: float = 0.0  # the span's probability within its window
    no_answer_logit: float = math.inf  # the least of any window
    given_logit: float = -math.inf  # of a span that the caller asked about, in the best window that holds it


def load_reader(source: hub.ModelRef, hardware: device.Hardware) -> Reader:
    reader = Reader(source, trained=True)
    tune_for_inference(reader.network, hardware)
    return reader


@torch.inference_mode()
def predict(
    reader: Reader,
    pairs: Sequence[tuple[str, str]],
    progress: Progress | None = None,
    spans: Sequence[tuple[int, int]] | None = None,
) -> list[Prediction]:
    """An answer for each (question, context). `spans` has characters [start, end) of each context to score too."""
    windows = reader.cut(pairs)
    best = [Prediction()] * len(pairs)
    budget = _BATCH_TOKENS[reader.network.device.type]
    batches = batching.by_token_budget([len(window.tokens) for window in windows], budget)

    def logits(batch: Sequence[Window]) -> Tensor:
        return torch.stack(reader.logits(batch)).cpu()

    for batch, (starts, ends) in device.within_memory(logits, ([windows[at] for at in own] for own in batches)):
        for window, start, end in zip(batch, starts, ends, strict=True):
            context = pairs[window.source][1]
            found = best_span(window, start, end, context, reader.windowing.answer_tokens)
            if spans:
                begin, stop = spans[window.source]
                first, last = window.label(Answer(context[begin:stop], begin))
                found = found._replace(given_logit=float(start[first] + end[last]) if first else -math.inf)
            best[window.source] = _merged(best[window.source], found)
        if progress:
            progress.advance(sum(window.is_last for window in batch))
    return best


def _merged(known: Prediction, found: Prediction) -> Prediction:
    """Of two windows of one context."""
    return max(known, found, key=lambda one: one.logit)._replace(
        no_answer_logit=min(known.no_answer_logit, found.no_answer_logit),
        given_logit=max(known.given_logit, found.given_logit),
    )


def best_span(window: Window, start: Tensor, end: Tensor, context: str, max_tokens: int) -> Prediction:
    """The exact best among the context's spans, so that no token of the question can crowd it out."""
    inside = slice(window.context_start, window.context_start + len(window.offsets))
    offsets, no_answer_logit = torch.from_numpy(window.offsets), float(start[0] + end[0])
    spans = start[inside, None] + _following(end[inside], max_tokens, -math.inf)  # [first token, length - 1]
    characters = _following(offsets[:, 1], max_tokens, 0) - offsets[:, :1]
    spans.masked_fill_(characters > MAX_ANSWER_CHARACTERS, -math.inf)
    first, extra = divmod(int(spans.argmax()), max_tokens)
    logit = float(spans[first, extra])
    if logit == -math.inf:
        return Prediction(no_answer_logit=no_answer_logit)
    begin, stop = int(window.offsets[first, 0]), int(window.offsets[first + extra, 1])
    text = context[begin:stop].lstrip()
    confidence = math.exp(logit - float(start.logsumexp(0) + end.logsumexp(0)))
    return Prediction(text.rstrip(), stop - len(text), logit, confidence, no_answer_logit)


def _following(values: Tensor, count: int, fill: float) -> Tensor:
    """[len(values), count]: each value and those after it."""
    return torch.nn.functional.pad(values, (0, count - 1), value=fill).unfold(0, count, 1)


def answer_all(reader: Reader, questions: Sequence[Question], version2: bool) -> dict[str, str]:
    """By question id. Under SQuAD 2.0's rules the reader may abstain, with ""."""
    progress = Progress("answering", "questions", len(questions))
    found = predict(reader, [(question.text, question.context) for question in questions], progress)
    progress.finish()
    return {
        question.id: "" if version2 and answer.no_answer_logit > answer.logit else answer.text
        for question, answer in zip(questions, found, strict=True)
    }
