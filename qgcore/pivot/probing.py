"""The generator under test: told an answer, told its sentence, or left to its own pivot."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.generation import Task, ask, generate, in_batches
from qgcore.pivot.decode.proposals import Pivot, propose, propose_runs, word_probabilities
from qgcore.pivot.decode.spelling import spell
from qgcore.pivot.model.latent import hard_pivot
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Window, cut, stack
from qgcore.pivot.settings import Decoding
from qgcore.progress import Progress
from qgcore.runtime.device import within_memory

Characters = tuple[int, int]


class Cue(NamedTuple):
    """A stretch of a paragraph that the model is pointed to."""

    context: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.context[self.start : self.end]


class Reply(NamedTuple):
    """What the model made of a cue. Offsets are into the cue's context."""

    asked: list[tuple[str, Characters | None]]  # each question with its answer
    pivot: list[Characters]


def ask_about_answers(model: PivotModel, cues: Sequence[Cue], decoding: Decoding) -> list[Reply]:
    def pivot(cue: Cue, window: Window, _: Tensor) -> list[Pivot]:
        span = window.span_of(cue.start, min(cue.end, window.characters[1]))
        return [Pivot(span, cue.start, cue.end, 1.0)] if span else []

    return _ask_pointed(model, cues, decoding, pivot)


def ask_within(model: PivotModel, cues: Sequence[Cue], decoding: Decoding) -> list[Reply]:
    """The model reads the paragraph, and asks about its likeliest span within the cue."""

    def pivot(cue: Cue, window: Window, scores: Tensor) -> list[Pivot]:
        outside = torch.tensor([not cue.start <= at < cue.end for at in window.word_starts])
        outside = torch.cat([outside, outside.new_ones(len(scores) - len(outside))])
        return propose(scores.masked_fill(outside[:, None], -torch.inf), window, cue.context, 1)

    return _ask_pointed(model, cues, decoding, pivot)


def _ask_pointed(
    model: PivotModel, cues: Sequence[Cue], decoding: Decoding, pivot: Callable[[Cue, Window, Tensor], list[Pivot]]
) -> list[Reply]:
    texts = list(dict.fromkeys(cue.context for cue in cues))
    windows = {text: (index, cut(model.tokenizer, text, model.shape)) for index, text in enumerate(texts)}
    own: dict[int, list[Cue]] = {}  # by the identity of their window
    for cue in cues:
        if window := next((w for w in windows[cue.context][1] if w.characters[1] > cue.start), None):
            own.setdefault(id(window), []).append(cue)
    tasks = [Task(index, w, len(own[id(w)])) for index, row in windows.values() for w in row if id(w) in own]

    def work(batch: Sequence[Task]) -> dict[Cue, Reply]:
        chosen: list[Cue] = []

        def choose(task: Task, scores: Tensor) -> list[Pivot]:
            found = [(cue, p) for cue in own[id(task.window)] for p in pivot(cue, task.window, scores)]
            chosen.extend(cue for cue, _ in found)
            return [p for _, p in found]

        asked = [Reply([(c.question, c[1:3])], [c[1:3]]) for c in ask(model, batch, texts, decoding, choose)]
        return dict(zip(chosen, asked, strict=True))

    progress, replies = Progress("asking", "questions", len(cues)), dict[Cue, Reply]()
    for _, found in within_memory(work, in_batches(model, tasks, decoding)):
        replies |= found
        progress.advance(len(found))
    progress.finish()
    return [replies.get(cue, Reply([], [])) for cue in cues]


def ask_freely(model: PivotModel, cues: Sequence[Cue], decoding: Decoding) -> list[Reply]:
    """As `generate` does. Each cue is a whole paragraph."""
    progress, replies = Progress("asking", "paragraphs", len(cues)), [Reply([], []) for _ in cues]
    done = 0.0
    for batch in generate(model, [cue.context for cue in cues], decoding):
        for candidate in batch.questions:
            replies[candidate.paragraph].asked.append((candidate.question, (candidate.start, candidate.end)))
            replies[candidate.paragraph].pivot.append((candidate.start, candidate.end))
        done += batch.paragraphs
        progress.advance(round(done) - progress.done)
    progress.finish()
    return replies


@torch.inference_mode()
def ask_induced(model: PivotModel, cues: Sequence[Cue], decoding: Decoding) -> list[Reply]:
    """As the paper does: the model reads the cue alone, and asks one question a window about all of Eq. 3's pivot.

    That question's answer is taken to be the pivot's likeliest run.
    """
    tasks = _window_tasks(model, cues)
    progress, replies = Progress("asking", "windows", len(tasks)), [Reply([], []) for _ in cues]

    def work(batch: Sequence[Task]) -> list[tuple[Tensor, list[int] | None]]:
        windows = stack([task.window for task in batch], model.device)
        states = model.encode(windows)
        logits = model.predictor(states, windows)[0]
        questions: Sequence[list[int] | None] = [None] * len(batch)
        if model.shape.asks:
            memory = model.remember_marks(states, windows, hard_pivot(logits, windows.sentences >= 0)[:, None])
            best = model.search(windows, memory, windows.real[:, :1], decoding)
            questions = [hypothesis.tokens for hypothesis in best]
        return list(zip(logits.cpu(), questions, strict=True))

    found: dict[int, tuple[Tensor, list[int] | None]] = {}
    for batch, results in within_memory(work, in_batches(model, tasks, decoding)):
        found |= dict(zip(map(id, batch), results, strict=True))
        progress.advance(len(batch))
    progress.finish()
    for task in tasks:
        (row, question), cue, answer = found[id(task)], cues[task.paragraph], None
        if model.shape.has_pivot:
            replies[task.paragraph].pivot.extend(word for word, g in _words(row, task.window, cue) if g > 0.5)
            for run in propose_runs(row, task.window, cue.text, 1):
                answer = cue.start + run.start, cue.start + run.end
        if question is not None:
            replies[task.paragraph].asked.append((spell(model.tokenizer, question, cue.text), answer))
    return replies


@torch.inference_mode()
def pivot_heat(model: PivotModel, cue: Cue) -> list[tuple[Characters, float]]:
    """Eq. 3's g for each word of the cue."""
    heat = []
    for task in _window_tasks(model, [cue]):
        batch = stack([task.window], model.device)
        heat += _words(model.predictor(model.encode(batch), batch)[0][0], task.window, cue)
    return heat


def _window_tasks(model: PivotModel, cues: Sequence[Cue]) -> list[Task]:
    return [Task(index, w, 1) for index, cue in enumerate(cues) for w in cut(model.tokenizer, cue.text, model.shape)]


def _words(logits: Tensor, window: Window, cue: Cue) -> list[tuple[Characters, float]]:
    return [
        ((cue.start + window.word_starts[first], cue.start + window.word_ends[last]), g)
        for (first, last), g in word_probabilities(logits, window)
    ]
