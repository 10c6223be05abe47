"""Paragraphs in, questions with their answers out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from qgcore import batching
from qgcore.pivot.decoding import beam_search
from qgcore.pivot.model import PivotModel
from qgcore.pivot.proposals import propose
from qgcore.pivot.settings import Decoding
from qgcore.pivot.spelling import spell
from qgcore.pivot.windows import Window, cut, stack, stack_spans

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}
_TOKENS_PER_BEAM = 6  # a beam's logits take as much memory as this many paragraph tokens


class Candidate(NamedTuple):
    paragraph: int  # an index into the texts
    start: int
    end: int
    question: str
    finished: bool
    pivot_probability: float
    question_score: float


class _Task(NamedTuple):
    paragraph: int
    window: Window
    pivots: int


class Batch(NamedTuple):
    candidates: list[Candidate]
    paragraphs: float  # how many it completes; a window is a share of one


def generate(model: PivotModel, texts: Sequence[str], decoding: Decoding) -> Iterator[Batch]:
    """Up to `per_paragraph` candidates for each text. The batches are a pure function of the texts."""
    tasks = [task for index, text in enumerate(texts) for task in _tasks(model, index, text, decoding.per_paragraph)]
    lengths = [max(len(task.window.tokens), _TOKENS_PER_BEAM * task.pivots * decoding.beams) for task in tasks]
    for indices in batching.by_token_budget(lengths, _BATCH_TOKENS[model.device.type]):
        batch = [tasks[index] for index in indices]
        yield Batch(_ask(model, batch, texts, decoding), sum(task.pivots for task in batch) / decoding.per_paragraph)


def _tasks(model: PivotModel, paragraph: int, text: str, pivots: int) -> Iterator[_Task]:
    """A long paragraph's pivots are spread evenly over its windows."""
    windows = cut(model.tokenizer, text, model.shape)
    for index, window in enumerate(windows):
        if share := pivots * (index + 1) // len(windows) - pivots * index // len(windows):
            yield _Task(paragraph, window, share)


@torch.inference_mode()
def _ask(model: PivotModel, tasks: list[_Task], texts: Sequence[str], decoding: Decoding) -> list[Candidate]:
    batch = stack([task.window for task in tasks], model.device)
    states = model.encode(batch)
    scores = model.predictor(states, batch)[1].cpu()
    pivots = [propose(row, t.window, texts[t.paragraph], t.pivots) for row, t in zip(scores, tasks, strict=True)]
    asked = [(task.paragraph, pivot) for task, row in zip(tasks, pivots, strict=True) for pivot in row]
    if not asked:
        return []
    spans, used = stack_spans([[pivot.span for pivot in row] for row in pivots], model.device)
    memory = model.remember(states, batch, spans)
    found = beam_search(model.network, memory, used, decoding, model.shape.max_question_tokens)
    return [
        Candidate(
            paragraph=index,
            start=pivot.start,
            end=pivot.end,
            question=spell(model.tokenizer, question.tokens, texts[index]),
            finished=question.finished,
            pivot_probability=pivot.probability,
            question_score=question.score,
        )
        for (index, pivot), question in zip(asked, found, strict=True)
    ]
