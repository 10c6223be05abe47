"""Paragraphs in, questions with their answers out."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.corpus.ids import paragraph_id
from qgcore.pivot.decode.beam_search import beam_search
from qgcore.pivot.decode.detokenize import detokenize
from qgcore.pivot.decode.proposals import AnswerSpan, Pivot, propose, propose_runs, take_answers
from qgcore.pivot.decode.sampling import uniform_draws
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Window, cut, encode_all, stack, stack_spans
from qgcore.pivot.settings import Decoding
from qgcore.runtime import batching
from qgcore.runtime.devices import retry_on_oom

# A batch is bounded by the memory of its keys and values, in which a step of a beam takes as much as a window's token.
# Each step also has a cost that does not depend on its rows, so a CPU's batch is far larger than its encoder's chunks.
_BATCH_TOKENS = {"cpu": 8192, "cuda": 524_288}
_TOKENS_PER_BEAM = {"cpu": 14, "cuda": 40}  # on a CPU, steps not taken take no memory


class PivotQuestion(NamedTuple):
    paragraph: int  # an index into the texts
    start: int
    end: int
    question: str
    finished: bool
    pivot_probability: float
    question_score: float


class Task(NamedTuple):
    paragraph: int
    window: Window
    pivots: int  # at most


class Batch(NamedTuple):
    questions: list[PivotQuestion]
    paragraphs: float  # how many it completes; a window is a share of one


# Picks each task's pivots, given the predictor's span scores on the device, or its token logits if it has no others.
Chooser = Callable[[Sequence[Task], Tensor], list[list[Pivot]]]


def generate(
    model: PivotModel,
    texts: Sequence[str],
    decoding: Decoding,
    answers: Sequence[Sequence[AnswerSpan]] | None = None,
    *,
    pivots_only: bool = False,
) -> Iterator[Batch]:
    """Up to `per_paragraph` questions for each text, about the model's own pivots or the first of its `answers`.

    The batches are a pure function of the texts. With `pivots_only`, the questions are left empty.
    """
    most = decoding.per_paragraph
    planned = [
        _tasks(index, cut(model.tokenizer, texts[index], model.shape, encoding), most)
        for index, encoding in enumerate(encode_all(model.tokenizer, texts))
    ]

    def choose(tasks: Sequence[Task], scores: Tensor) -> list[list[Pivot]]:
        indices, windows, counts = zip(*tasks, strict=True)
        own_texts = [texts[index] for index in indices]
        if answers is not None:
            return list(map(take_answers, (answers[index] for index in indices), windows, own_texts, counts))
        if model.shape.scores_spans:
            return propose(scores, windows, own_texts, counts)
        return list(map(propose_runs, scores.cpu(), windows, own_texts, counts))

    if wordless := planned.count([]):
        yield Batch([], wordless)
    work = partial(generate_batch, model, texts=texts, decoding=decoding, choose=choose, pivots_only=pivots_only)
    tasks = [task for own in planned if len(own) <= most for task in own]
    for batch, found in retry_on_oom(work, in_batches(model, tasks, decoding)):
        yield Batch(found, sum(task.pivots for task in batch) / most)
    for own in (own for own in planned if len(own) > most):  # each window gives one, and the likeliest stay
        asked = [one for _, found in retry_on_oom(work, in_batches(model, own, decoding)) for one in found]
        yield Batch(nlargest(most, asked, key=lambda one: one.pivot_probability), 1)


def _tasks(paragraph: int, windows: list[Window], pivots: int) -> list[Task]:
    """A long paragraph's pivots are spread evenly over its windows that hold a word."""
    windows = [window for window in windows if any(window.words())]
    shares = (pivots * (at + 1) // len(windows) - pivots * at // len(windows) for at in range(len(windows)))
    return [Task(paragraph, window, max(1, share)) for window, share in zip(windows, shares, strict=True)]


def in_batches(model: PivotModel, tasks: Sequence[Task], decoding: Decoding) -> Iterator[list[Task]]:
    a_pivot = _TOKENS_PER_BEAM[model.device.type] * (1 if decoding.temperature else decoding.beams)
    lengths = [len(task.window.tokens) + a_pivot * task.pivots for task in tasks]
    for indices in batching.by_token_budget(lengths, _BATCH_TOKENS[model.device.type]):
        yield [tasks[index] for index in indices]


@torch.inference_mode()
def generate_batch(
    model: PivotModel,
    tasks: Sequence[Task],
    texts: Sequence[str],
    decoding: Decoding,
    choose: Chooser,
    pivots_only: bool = False,
) -> list[PivotQuestion]:
    batch = stack([task.window for task in tasks], model.device)
    states = model.encode(batch)
    token_logits, span_scores = model.predictor(states, batch)
    pivots = choose(tasks, token_logits if span_scores is None else span_scores)
    asked = [(task.paragraph, pivot) for task, row in zip(tasks, pivots, strict=True) for pivot in row]
    if pivots_only or not asked:
        return [PivotQuestion(index, one.start, one.end, "", True, one.probability, 0.0) for index, one in asked]
    spans, used = stack_spans([[pivot.span for pivot in row] for row in pivots], model.device)
    keys = (f"{decoding.seed}:{paragraph_id(texts[index])}:{pivot.start}:{pivot.end}" for index, pivot in asked)
    draws = uniform_draws(keys, model.shape.max_question_tokens, model.device) if decoding.temperature else None
    found = beam_search(model, batch, model.cross_kv(states, batch, spans), used, decoding, draws)
    return [
        PivotQuestion(
            paragraph=index,
            start=pivot.start,
            end=pivot.end,
            question=detokenize(model.tokenizer, question.tokens, texts[index]),
            finished=question.finished,
            pivot_probability=pivot.probability,
            question_score=question.score * model.shape.score_scale,
        )
        for (index, pivot), question in zip(asked, found, strict=True)
    ]
