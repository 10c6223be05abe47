"""A reader's answers: the best span over all windows of a context, and when it is better to give none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.datasets.squad import Answer, Question, read_questions
from qgcore.errors import InputError
from qgcore.metrics.answers import score_answer
from qgcore.progress import Progress
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReadingSettings, Windowing
from qgcore.reader.windows import Window
from qgcore.runtime import batching, devices
from qgcore.storage import hub
from qgcore.text import MAX_ANSWER_CHARACTERS

_BATCH_TOKENS = {"cpu": 512, "cuda": 32768}  # on a CPU, a larger one is mapped afresh from the system at each layer


class Prediction(NamedTuple):
    """A reader's best span for one question. The text is empty if the context has no span to give."""

    text: str = ""
    start: int = 0
    logit: float = -math.inf  # the sum of the start's and the end's
    confidence: float = 0.0  # the span's probability within its window
    no_answer_logit: float = math.inf  # the lowest of any window
    given_logit: float = -math.inf  # of a span that the caller asked about, in the best window that holds it

    @property
    def margin(self) -> float:
        """The number of logits by which the reader prefers this answer to none."""
        return self.logit - self.no_answer_logit


def load_reader(source: hub.ModelRef, hardware: devices.Hardware, reading: ReadingSettings | None = None) -> Reader:
    """Load a trained reader for inference.

    A reader that is to be tested needs `reading`. Without it, one that stores no limits gets SQuAD's usual ones, with
    which the verifier and direct answers are calibrated.
    """
    reader = Reader(source, trained=True, hardware=hardware)
    if reading:
        reader.configure(reading)
    return reader


@torch.inference_mode()
def predict(
    reader: Reader,
    pairs: Sequence[tuple[str, str]],
    progress: Progress | None = None,
    spans: Sequence[tuple[int, int]] | None = None,
) -> list[Prediction]:
    """Answer each (question, context). `spans` has a range of characters in each context that is to be scored too."""

    def given_tokens(window: Window) -> tuple[int, int]:
        if not spans:
            return 0, 0
        start, end = spans[window.pair_index]
        _, context = pairs[window.pair_index]
        return window.label(Answer(context[start:end], start))

    def read(batch: Sequence[Window]) -> Tensor:
        given = [given_tokens(window) for window in batch]
        return best_spans(batch, *reader.logits(batch), given, reader.windowing.answer_tokens)

    pending = []  # nothing is fetched until all are launched, so that a GPU works while the next batch is laid out
    for batch, rows in devices.retry_on_oom(read, make_batches(reader, pairs)):
        pending.append((batch, rows))
        if progress:
            progress.advance(sum(window.is_last for window in batch))
    predictions: dict[int, Prediction] = {}
    for batch, rows in pending:
        for window, row in zip(batch, rows.tolist(), strict=True):
            _, context = pairs[window.pair_index]
            prediction = to_prediction(window, context, row)
            if window.pair_index in predictions:
                prediction = _merge_windows(predictions[window.pair_index], prediction)
            predictions[window.pair_index] = prediction
    return [predictions.get(index, Prediction()) for index in range(len(pairs))]


def make_batches(reader: Reader, pairs: Sequence[tuple[str, str]]) -> list[list[Window]]:
    """Group the windows of all (question, context) pairs into batches of similar length."""
    return batch_windows(reader, reader.make_windows(pairs))


def batch_windows(reader: Reader, windows: Sequence[Window]) -> list[list[Window]]:
    """Group windows into batches of similar length."""
    lengths = [len(window.tokens) for window in windows]
    batches = batching.by_token_budget(lengths, _BATCH_TOKENS[reader.network.device.type])
    return [[windows[index] for index in batch] for batch in batches]


def span_logits(windows: Sequence[Window], start: Tensor, end: Tensor, max_tokens: int) -> Tensor:
    """Score every span of the context, as [windows, first token, length - 1]. All other spans get -inf."""
    characters = np.full((2, *start.shape), -1, np.int32)  # where each token starts and ends; -1 outside the context
    for row, window in enumerate(windows):
        characters[:, row, window.context_start : window.context_start + len(window.offsets)] = window.offsets.T
    token_starts, token_ends = torch.from_numpy(characters).to(start.device, non_blocking=True).unbind()
    outside = token_starts < 0
    start = start.masked_fill(outside, -math.inf)
    end = end.masked_fill(outside, -math.inf)
    logits = start.unsqueeze(2) + _look_ahead(end, max_tokens, -math.inf)
    # One unknown token may stand for any number of characters, so they have a limit too, which grows with the tokens'.
    max_characters = max(MAX_ANSWER_CHARACTERS, MAX_ANSWER_CHARACTERS * max_tokens // Windowing.answer_tokens)
    too_long = _look_ahead(token_ends, max_tokens, 0) > token_starts.unsqueeze(2) + max_characters
    return logits.masked_fill_(too_long, -math.inf)


def _look_ahead(values: Tensor, count: int, fill: float) -> Tensor:
    """View [windows, tokens] as [windows, tokens, count], with each value and those after it."""
    return F.pad(values, (0, count - 1), value=fill).unfold(1, count, 1)


def best_spans(
    windows: Sequence[Window], start: Tensor, end: Tensor, given: Sequence[tuple[int, int]], max_tokens: int
) -> Tensor:
    """Find each window's best span, on the device and without waiting for it.

    The result is [windows, 6]: the span's first token, last token and logit, the log of the sum over all spans, the
    logit of no answer, and the logit of the `given` span, which is as `Window.label` returns it.
    """
    given_first, given_last = torch.tensor(given).to(start.device, non_blocking=True).split(1, dim=1)
    logit, position = span_logits(windows, start, end, max_tokens).flatten(1).max(1)
    first = position // max_tokens
    last = first + position % max_tokens
    log_partition = start.logsumexp(1) + end.logsumexp(1)
    no_answer_logit = start.select(1, 0) + end.select(1, 0)
    given_logit = (start.gather(1, given_first) + end.gather(1, given_last)).masked_fill(given_first == 0, -math.inf)
    return torch.column_stack([first.float(), last.float(), logit, log_partition, no_answer_logit, given_logit])


def to_prediction(window: Window, context: str, row: list[float]) -> Prediction:
    """Turn a window's row of `best_spans` into a prediction."""
    first, last, logit, log_partition, no_answer_logit, given_logit = row
    if logit == -math.inf:
        return Prediction(no_answer_logit=no_answer_logit, given_logit=given_logit)
    start, end = window.characters(int(first), int(last))
    text = context[start:end].lstrip()
    confidence = math.exp(logit - log_partition)
    return Prediction(text.rstrip(), end - len(text), logit, confidence, no_answer_logit, given_logit)


def _merge_windows(first: Prediction, second: Prediction) -> Prediction:
    best = second if second.logit > first.logit else first
    return best._replace(
        no_answer_logit=min(first.no_answer_logit, second.no_answer_logit),
        given_logit=max(first.given_logit, second.given_logit),
    )


def _predict_questions(reader: Reader, questions: Sequence[Question]) -> list[Prediction]:
    progress = Progress("answering", "questions", len(questions))
    predictions = predict(reader, [(question.text, question.context) for question in questions], progress)
    progress.finish()
    return predictions


def answer_all(reader: Reader, questions: Sequence[Question], version2: bool) -> dict[str, str]:
    """Answer questions, by id. Under SQuAD 2.0's rules the reader may abstain, with ""."""
    return {
        question.id: "" if version2 and prediction.margin < reader.no_answer_threshold else prediction.text
        for question, prediction in zip(questions, _predict_questions(reader, questions), strict=True)
    }


def read_held_out(url: str) -> list[Question]:
    """Read the questions on which a no-answer threshold is to be chosen."""
    questions = read_questions(url)
    if len({bool(question.answers) for question in questions}) < 2:
        raise InputError(f"{url}: cannot choose a no-answer threshold; give both answerable and unanswerable questions")
    return questions


def choose_threshold(reader: Reader, questions: Sequence[Question]) -> float:
    """Find the margin below which abstaining gives the highest F1. A reader in training records the passages."""
    if reader.training_text:
        reader.training_text.add_held_out(question.context for question in questions)
    margins = []
    gains = []
    for question, prediction in zip(questions, _predict_questions(reader, questions), strict=True):
        if prediction.text:
            _, abstaining = score_answer(question, "", version2=True)
            _, answering = score_answer(question, prediction.text, version2=True)
            margins.append(prediction.margin)
            gains.append(abstaining - answering)
    return best_threshold(margins, gains) if margins else 0.0


def best_threshold(margins: Sequence[float], gains: Sequence[float]) -> float:
    """Find the point, midway between two margins, at which the gains of those below it have the greatest sum."""
    distinct, groups = np.unique(margins, return_inverse=True)
    below = int(np.argmax([0, *np.bincount(groups, gains).cumsum()]))
    edges = [distinct[0] - 2, *distinct, distinct[-1] + 2]
    return float(edges[below] + edges[below + 1]) / 2
