"""A generator's questions and pivots when it is given an answer, only its sentence, or neither."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.beam_search import beam_search
from qgcore.pivot.decode.detokenize import detokenize
from qgcore.pivot.decode.generation import Task, generate, generate_batch, in_batches
from qgcore.pivot.decode.proposals import Pivot, propose, propose_runs, word_probabilities
from qgcore.pivot.model.latent import hard_pivot
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Window, cut, stack
from qgcore.pivot.settings import Decoding
from qgcore.progress import Progress
from qgcore.runtime.devices import retry_on_oom

Characters = tuple[int, int]


class TextSpan(NamedTuple):
    """A stretch of a paragraph that the model is pointed to."""

    context: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.context[self.start : self.end]


class GeneratorOutput(NamedTuple):
    """For one target. Offsets are into its context."""

    questions: list[tuple[str, Characters | None]]  # each question with its answer
    pivot: list[Characters]


def with_gold_answers(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    def pivot(target: TextSpan, window: Window, _: Tensor) -> list[Pivot]:
        span = window.span_of(target.start, min(target.end, window.characters[1]))
        return [Pivot(span, target.start, target.end, 1.0)] if span else []

    return _with_chosen_pivots(model, targets, decoding, pivot)


def with_pivots_within(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """The model reads the paragraph, and asks about its likeliest span within the target."""

    def pivot(target: TextSpan, window: Window, scores: Tensor) -> list[Pivot]:
        outside = torch.tensor([not target.start <= at < target.end for at in window.word_starts])
        outside = torch.cat([outside, outside.new_ones(len(scores) - len(outside))])
        return propose(scores.masked_fill(outside[:, None], -torch.inf)[None], [window], [target.context], [1])[0]

    return _with_chosen_pivots(model, targets, decoding, pivot)


def _with_chosen_pivots(
    model: PivotModel,
    targets: Sequence[TextSpan],
    decoding: Decoding,
    pivot: Callable[[TextSpan, Window, Tensor], list[Pivot]],
) -> list[GeneratorOutput]:
    """`pivot` gives a target's pivot, or none, from its window and the predictor's scores."""
    texts = list(dict.fromkeys(target.context for target in targets))
    windows = {text: cut(model.tokenizer, text, model.shape) for text in texts}
    targets_in: dict[int, list[TextSpan]] = defaultdict(list)  # by the identity of the window in which they begin
    for target in targets:
        if window := next((w for w in windows[target.context] if w.characters[1] > target.start), None):
            targets_in[id(window)].append(target)
    tasks = [
        Task(index, window, len(targets_in[id(window)]))
        for index, text in enumerate(texts)
        for window in windows[text]
        if id(window) in targets_in
    ]

    def work(batch: Sequence[Task]) -> dict[TextSpan, GeneratorOutput]:
        chosen: list[TextSpan] = []

        def choose(task: Task, scores: Tensor) -> list[Pivot]:
            found = [(target, p) for target in targets_in[id(task.window)] for p in pivot(target, task.window, scores)]
            chosen.extend(target for target, _ in found)
            return [p for _, p in found]

        asked = generate_batch(model, batch, texts, decoding, lambda own, scores: list(map(choose, own, scores.cpu())))
        return {
            target: GeneratorOutput([(one.question, (one.start, one.end))], [(one.start, one.end)])
            for target, one in zip(chosen, asked, strict=True)
        }

    progress, outputs = Progress("asking", "questions", len(targets)), dict[TextSpan, GeneratorOutput]()
    for _, found in retry_on_oom(work, in_batches(model, tasks, decoding)):
        outputs |= found
        progress.advance(len(found))
    progress.finish()
    return [outputs.get(target, GeneratorOutput([], [])) for target in targets]


def with_free_pivots(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """As `generate` does. Each target is a whole paragraph."""
    progress, outputs = Progress("asking", "paragraphs", len(targets)), [GeneratorOutput([], []) for _ in targets]
    done = 0.0
    for batch in generate(model, [target.context for target in targets], decoding):
        for one in batch.questions:
            outputs[one.paragraph].questions.append((one.question, (one.start, one.end)))
            outputs[one.paragraph].pivot.append((one.start, one.end))
        done += batch.paragraphs
        progress.advance(round(done) - progress.done)
    progress.finish()
    return outputs


@torch.inference_mode()
def with_induced_pivots(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """As the paper does: the model reads the target alone, and asks one question a window about all of Eq. 3's pivot.

    That question's answer is taken to be the pivot's likeliest run.
    """
    tasks = _window_tasks(model, targets)
    progress, outputs = Progress("asking", "windows", len(tasks)), [GeneratorOutput([], []) for _ in targets]

    def work(batch: Sequence[Task]) -> list[tuple[Tensor, list[int] | None]]:
        windows = stack([task.window for task in batch], model.device)
        states = model.encode(windows)
        logits = model.predictor(states, windows)[0]
        questions: Sequence[list[int] | None] = [None] * len(batch)
        if model.shape.asks:
            cross_kv = model.cross_kv_of_mask(states, windows, hard_pivot(logits, windows.sentences >= 0)[:, None])
            best = beam_search(model, windows, cross_kv, windows.real[:, :1], decoding)
            questions = [hypothesis.tokens for hypothesis in best]
        return list(zip(logits.cpu(), questions, strict=True))

    found: dict[int, tuple[Tensor, list[int] | None]] = {}
    for batch, results in retry_on_oom(work, in_batches(model, tasks, decoding)):
        found |= dict(zip(map(id, batch), results, strict=True))
        progress.advance(len(batch))
    progress.finish()
    for task in tasks:
        (row, question), target, answer = found[id(task)], targets[task.paragraph], None
        if model.shape.has_pivot:
            outputs[task.paragraph].pivot.extend(word for word, g in _words(row, task.window, target) if g > 0.5)
            for run in propose_runs(row, task.window, target.text, 1):
                answer = target.start + run.start, target.start + run.end
        if question is not None:
            outputs[task.paragraph].questions.append((detokenize(model.tokenizer, question, target.text), answer))
    return outputs


@torch.inference_mode()
def word_pivot_probabilities(model: PivotModel, target: TextSpan) -> list[tuple[Characters, float]]:
    """Eq. 3's g for each word of the target."""
    found = []
    for task in _window_tasks(model, [target]):
        batch = stack([task.window], model.device)
        logits, span_scores = model.predictor(model.encode(batch), batch)
        own = covering(span_scores[0]).logit(1e-6) if model.shape.guesses_answers else logits[0]  # no loss taught its g
        found += _words(own, task.window, target)
    return found


def covering(span_scores: Tensor) -> Tensor:
    """Each token's probability of lying in the span, from the log-probabilities [first token, length - 1]."""
    reaching = span_scores.float().exp().flip(1).cumsum(1).flip(1)
    return torch.stack([column.roll(extra) for extra, column in enumerate(reaching.T)]).sum(0)


def _window_tasks(model: PivotModel, targets: Sequence[TextSpan]) -> list[Task]:
    return [
        Task(index, w, 1)
        for index, target in enumerate(targets)
        for w in cut(model.tokenizer, target.text, model.shape)
    ]


def _words(logits: Tensor, window: Window, target: TextSpan) -> list[tuple[Characters, float]]:
    return [
        ((target.start + window.word_starts[first], target.start + window.word_ends[last]), g)
        for (first, last), g in word_probabilities(logits, window)
    ]
