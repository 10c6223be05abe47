"""A reader's answers: the best span over all windows of a context."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.datasets.squad import Answer, Question
from qgcore.progress import Progress
from qgcore.reader.model import Reader
from qgcore.reader.spans import read_spans
from qgcore.reader.windows import Window
from qgcore.runtime import batching, devices
from qgcore.runtime.encoders import tune_for_inference
from qgcore.storage import hub

_BATCH_TOKENS = {"cpu": 512, "cuda": 32768}  # on a CPU, a larger one is mapped afresh from the system at each layer


class Prediction(NamedTuple):
    text: str = ""
    start: int = 0
    logit: float = -math.inf  # of the start and the end, summed
    confidence: float = 0.0  # the span's probability within its window
    no_answer_logit: float = math.inf  # the least of any window
    given_logit: float = -math.inf  # of a span that the caller asked about, in the best window that holds it

    @property
    def margin(self) -> float:
        """By how many logits the reader prefers this answer to none."""
        return self.logit - self.no_answer_logit


def load_reader(source: hub.ModelRef, hardware: devices.Hardware) -> Reader:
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

    def given(window: Window) -> tuple[int, int]:
        if not spans:
            return 0, 0
        begin, stop = spans[window.source]
        return window.label(Answer(pairs[window.source][1][begin:stop], begin))

    def read(batch: Sequence[Window]) -> Tensor:
        return read_spans(batch, *reader.logits(batch), list(map(given, batch)), reader.windowing.answer_tokens)

    pending = []  # nothing is fetched until all are launched, so that a GPU works while the next batch is laid out
    for batch, rows in devices.retry_on_oom(read, in_batches(reader, pairs)):
        pending.append((batch, rows))
        if progress:
            progress.advance(sum(window.is_last for window in batch))
    best: dict[int, Prediction] = {}
    for batch, rows in pending:
        for window, row in zip(batch, rows.tolist(), strict=True):
            found = _prediction(window, pairs[window.source][1], row)
            best[window.source] = _merged(best[window.source], found) if window.source in best else found
    return [best.get(source) or Prediction() for source in range(len(pairs))]


def in_batches(reader: Reader, pairs: Sequence[tuple[str, str]]) -> list[list[Window]]:
    windows, budget = reader.cut(pairs), _BATCH_TOKENS[reader.network.device.type]
    batches = batching.by_token_budget([len(window.tokens) for window in windows], budget)
    return [[windows[at] for at in batch] for batch in batches]


def _prediction(window: Window, context: str, row: list[float]) -> Prediction:
    first, last, logit, partition, no_answer_logit, given_logit = row
    if logit == -math.inf:
        return Prediction(no_answer_logit=no_answer_logit, given_logit=given_logit)
    begin = window.offsets.item(int(first) - window.context_start, 0)
    stop = window.offsets.item(int(last) - window.context_start, 1)
    text = context[begin:stop].lstrip()
    return Prediction(text.rstrip(), stop - len(text), logit, math.exp(logit - partition), no_answer_logit, given_logit)


def _merged(known: Prediction, found: Prediction) -> Prediction:
    """Of two windows of one context."""
    return max(known, found, key=lambda one: one.logit)._replace(
        no_answer_logit=min(known.no_answer_logit, found.no_answer_logit),
        given_logit=max(known.given_logit, found.given_logit),
    )


def predict_all(reader: Reader, questions: Sequence[Question]) -> list[Prediction]:
    progress = Progress("answering", "questions", len(questions))
    found = predict(reader, [(question.text, question.context) for question in questions], progress)
    progress.finish()
    return found


def answer_all(reader: Reader, questions: Sequence[Question], version2: bool) -> dict[str, str]:
    """By question id. Under SQuAD 2.0's rules the reader may abstain, with ""."""
    return {
        question.id: "" if version2 and answer.margin < reader.no_answer_threshold else answer.text
        for question, answer in zip(questions, predict_all(reader, questions), strict=True)
    }
