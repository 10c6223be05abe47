"""Paragraphs in, questions with their answers out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.corpus.ids import paragraph_id
from qgcore.pivot.decode.beam_search import beam_search, uniform_draws
from qgcore.pivot.decode.proposals import AnswerSpan, Pivot, propose_runs, propose_spans, take_answers
from qgcore.pivot.decode.spelling import detokenize
from qgcore.pivot.model.batches import collate, collate_spans
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Window, encode_texts, make_windows
from qgcore.pivot.settings import Decoding
from qgcore.runtime import batching, devices, threads
from qgcore.runtime.devices import Hardware

# A batch is bounded by the memory of its keys and values, in which a step of a beam takes as much as a window's token.
# Each step also has a cost that does not depend on its rows, so a CPU's batch is far larger than its encoder's chunks.
_MAX_CPU_BATCH_TOKENS = 8192
_CPU_BATCH_BYTES = 144 << 20
_MIN_GPU_BATCH_TOKENS = 1024
_MAX_GPU_BATCH_TOKENS = 524_288
_TOKENS_PER_BEAM = {"cpu": 14, "cuda": 40}  # on a CPU, steps not taken take no memory
_GIVEN_ANSWERS_PER_TASK = 8  # the odd window with dozens would pad its whole batch


class PivotQuestion(NamedTuple):
    """A generated question, with the character offsets of its answer."""

    paragraph: int  # an index into the texts
    start: int
    end: int
    question: str
    finished: bool  # false if it was cut off at the length limit
    pivot_probability: float
    question_score: float


class Task(NamedTuple):
    """A window to ask about. Tasks are what a batch is made of."""

    paragraph: int  # an index into the texts
    window: Window
    max_pivots: int
    given_pivots: Sequence[Pivot] = ()
    title: str | None = None  # which the window holds


class Batch(NamedTuple):
    """The questions of one batch."""

    questions: list[PivotQuestion]
    paragraphs: float  # how many it completes; a window is a share of one


# Picks each task's pivots, given the predictor's span scores on the device, or its token logits if it has no others.
PivotChooser = Callable[[Sequence[Task], Tensor], list[list[Pivot]]]


def generate(
    model: PivotModel,
    texts: Sequence[str],
    decoding: Decoding,
    answers: Sequence[Sequence[AnswerSpan]] | None = None,
    titles: Sequence[str] | None = None,
    *,
    pivots_only: bool = False,
) -> Iterator[Batch]:
    """Ask up to `decoding.per_paragraph` questions about each text. The batches do not depend on timing.

    Args:
        model: A placed generator.
        texts: The paragraphs.
        decoding: How the questions are written.
        answers: Each text's possible answers, the best first, to use in place of the model's own pivots.
        titles: Each text's title, with which a model that `reads_titles` writes standalone questions.
        pivots_only: Whether to stop once the answers are chosen, and leave the questions empty.
    """

    def choose(tasks: Sequence[Task], scores: Tensor) -> list[list[Pivot]]:
        windows = [task.window for task in tasks]
        task_texts = [texts[task.paragraph] for task in tasks]
        counts = [task.max_pivots for task in tasks]
        if answers is not None:
            return list(map(take_answers, (answers[task.paragraph] for task in tasks), windows, task_texts, counts))
        if model.shape.scores_spans:
            return propose_spans(scores, windows, task_texts, counts)
        return list(map(propose_runs, scores.cpu(), windows, task_texts, counts))

    per_paragraph = decoding.per_paragraph
    tasks: list[Task] = []
    windows_left = {}  # of each paragraph that has more windows than questions
    wordless = 0
    for index, encoding in enumerate(encode_texts(model.tokenizer, texts)):
        title = titles[index] if titles else None
        windows = make_windows(model.tokenizer, texts[index], model.shape, encoding, title)
        paragraph_tasks = _spread_pivots(index, windows, per_paragraph, title)
        tasks += paragraph_tasks
        if not paragraph_tasks:
            wordless += 1
        elif len(paragraph_tasks) > per_paragraph:
            windows_left[index] = len(paragraph_tasks)

    if wordless:
        yield Batch([], wordless)
    work = partial(generate_batch, model, texts=texts, decoding=decoding, choose=choose, pivots_only=pivots_only)
    results = devices.retry_on_oom(work, make_batches(model, tasks, decoding))
    yield from _keep_likeliest(results, windows_left, per_paragraph)


def _keep_likeliest(
    results: Iterable[tuple[Sequence[Task], list[PivotQuestion]]], windows_left: dict[int, int], per_paragraph: int
) -> Iterator[Batch]:
    """Hold back a long paragraph's questions, one a window, until it has them all. Then only the likeliest stay."""
    held = defaultdict(list)
    for tasks, questions in results:
        ready = []
        for question in questions:
            if question.paragraph in windows_left:
                held[question.paragraph].append(question)
            else:
                ready.append(question)
        completed = 0.0
        for task in tasks:
            if task.paragraph not in windows_left:
                completed += task.max_pivots / per_paragraph
                continue
            windows_left[task.paragraph] -= 1
            if not windows_left[task.paragraph]:
                ready += nlargest(per_paragraph, held[task.paragraph], key=attrgetter("pivot_probability"))
                completed += 1
        yield Batch(ready, completed)


def _spread_pivots(paragraph: int, windows: list[Window], pivots: int, title: str | None) -> list[Task]:
    """Spread a paragraph's pivots evenly over its windows that hold a word. Each gets at least one."""
    windows = [window for window in windows if any(window.words())]
    tasks = []
    for index, window in enumerate(windows):
        share = pivots * (index + 1) // len(windows) - pivots * index // len(windows)
        tasks.append(Task(paragraph, window, max(1, share), title=title))
    return tasks


def ask_about(
    model: PivotModel,
    texts: Sequence[str],
    answers: Sequence[Sequence[tuple[int, int]]],
    decoding: Decoding,
    titles: Sequence[str] | None = None,
) -> Iterator[list[PivotQuestion]]:
    """Ask one question, batch by batch, about each given (start, end) that holds a word.

    The answers stay exactly as given, however many they are and however they overlap.
    """
    tasks = []
    for index, (text, text_answers) in enumerate(zip(texts, answers, strict=True)):
        title = titles[index] if titles else None
        windows = make_windows(model.tokenizer, text, model.shape, title=title)
        for window_index, pivots in _pivots_by_window(windows, text_answers).items():
            for start in range(0, len(pivots), _GIVEN_ANSWERS_PER_TASK):
                group = pivots[start : start + _GIVEN_ANSWERS_PER_TASK]
                tasks.append(Task(index, windows[window_index], len(group), group, title))

    def choose(tasks: Sequence[Task], _: Tensor) -> list[list[Pivot]]:
        return [list(task.given_pivots) for task in tasks]

    work = partial(generate_batch, model, texts=texts, decoding=decoding, choose=choose)
    for _, questions in devices.retry_on_oom(work, make_batches(model, tasks, decoding)):
        yield questions


def _pivots_by_window(windows: Sequence[Window], answers: Sequence[tuple[int, int]]) -> dict[int, list[Pivot]]:
    """Group answers by the index of their window. Of one that crosses windows, the model sees the first part."""
    pivots = defaultdict(list)
    extents = [window.characters for window in windows]
    for start, end in answers:
        for index, (window_start, window_end) in enumerate(extents):
            if start >= window_end or end <= window_start:
                continue
            span = windows[index].span_of(max(start, window_start), min(end, window_end))
            if span:
                pivots[index].append(Pivot(span, start, end, 1.0))
                break
    return pivots


def make_batches(model: PivotModel, tasks: Sequence[Task], decoding: Decoding) -> Iterator[list[Task]]:
    """Group tasks of similar size into batches that fit the model's device."""
    beams = 1 if decoding.temperature else decoding.beams
    tokens_per_pivot = beams * _TOKENS_PER_BEAM[model.device.type]
    lengths = [len(task.window.tokens) + tokens_per_pivot * task.max_pivots for task in tasks]
    for indices in batching.by_token_budget(lengths, batch_tokens(model.network.config, model.network.hardware)):
        yield [tasks[index] for index in indices]


def batch_tokens(config: TransformerConfig, hardware: Hardware) -> int:
    """Return how many tokens' keys and values a batch may hold. The model's size decides, and a GPU's memory."""
    kv_values = 2 * config.decoder_layers * config.attention_width
    if hardware.device.type == "cpu":
        return min(_MAX_CPU_BATCH_TOKENS, _CPU_BATCH_BYTES // (kv_values * torch.float16.itemsize))
    kv_bytes = kv_values * hardware.dtype.itemsize
    tokens = devices.batch_memory(hardware.device) // (2 * kv_bytes)  # activations and copies get as much again
    tokens = min(max(tokens, _MIN_GPU_BATCH_TOKENS), _MAX_GPU_BATCH_TOKENS)
    # Batches affect rounding. As a power of two, their size seldom moves with a small change in free memory.
    return 1 << (tokens.bit_length() - 1)


@torch.inference_mode()
def generate_batch(
    model: PivotModel,
    tasks: Sequence[Task],
    texts: Sequence[str],
    decoding: Decoding,
    choose: PivotChooser,
    pivots_only: bool = False,
) -> list[PivotQuestion]:
    """Encode the tasks' windows, let `choose` pick their pivots, and write a question for each pivot, in order."""
    if model.device.type == "cpu":
        threads.release_free_memory()
    batch = collate([task.window for task in tasks], model.device)
    states = model.encode(batch)
    token_logits, span_scores = model.predictor(states, batch)
    pivots = choose(tasks, token_logits if span_scores is None else span_scores)
    asked = [(task.paragraph, pivot) for task, row in zip(tasks, pivots, strict=True) for pivot in row]
    if pivots_only or not asked:
        return [
            PivotQuestion(index, pivot.start, pivot.end, "", True, pivot.probability, 0.0) for index, pivot in asked
        ]

    draws = None
    if decoding.temperature:
        seeds = (f"{decoding.seed}:{paragraph_id(texts[index])}:{pivot.start}:{pivot.end}" for index, pivot in asked)
        draws = uniform_draws(seeds, model.shape.max_question_tokens, model.device)
    spans, pivot_mask = collate_spans([[pivot.span for pivot in row] for row in pivots], model.device)
    hypotheses = beam_search(model, batch, model.cross_kv(states, batch, spans), pivot_mask, decoding, draws)
    # A question may copy characters from the title too.
    sources = {task.paragraph: "\n".join(filter(None, (texts[task.paragraph], task.title))) for task in tasks}
    return [
        PivotQuestion(
            paragraph=index,
            start=pivot.start,
            end=pivot.end,
            question=detokenize(model.tokenizer, hypothesis.tokens, sources[index], (pivot.start, pivot.end)),
            finished=hypothesis.finished,
            pivot_probability=pivot.probability,
            question_score=hypothesis.score * model.shape.score_scale,
        )
        for (index, pivot), hypothesis in zip(asked, hypotheses, strict=True)
    ]
