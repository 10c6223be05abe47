"""A generator's questions and pivots when it is given an answer, only its sentence, or neither."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.beam_search import beam_search
from qgcore.pivot.decode.generation import Task, generate, generate_batch, make_batches
from qgcore.pivot.decode.proposals import Pivot, propose_runs, propose_spans, word_probabilities
from qgcore.pivot.decode.spelling import detokenize
from qgcore.pivot.model.batches import collate
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.predictor import hard_pivot
from qgcore.pivot.model.windows import Window, make_windows
from qgcore.pivot.settings import Decoding
from qgcore.progress import Progress
from qgcore.runtime.devices import retry_on_oom

Offsets = tuple[int, int]  # of characters in a context


class TextSpan(NamedTuple):
    """A stretch of a paragraph that the model is pointed to. It is called a target."""

    context: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.context[self.start : self.end]


class GeneratorOutput(NamedTuple):
    """What a generator gives for one target."""

    questions: list[tuple[str, Offsets | None]]  # each question with its answer
    pivot: list[Offsets]


def with_gold_answers(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """Ask one question about each target, which is the answer."""

    def pick_pivot(target: TextSpan, window: Window, _: Tensor) -> list[Pivot]:
        span = window.span_of(target.start, min(target.end, window.characters[1]))
        return [Pivot(span, target.start, target.end, 1.0)] if span else []

    return _with_picked_pivots(model, targets, decoding, pick_pivot)


def with_pivots_within(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """Read each whole paragraph, and ask about the likeliest span that begins within the target."""

    def pick_pivot(target: TextSpan, window: Window, scores: Tensor) -> list[Pivot]:
        is_outside = [not target.start <= offset < target.end for offset in window.word_starts]
        is_outside += [True] * (len(scores) - len(is_outside))
        masked = scores.masked_fill(torch.tensor(is_outside)[:, None], -torch.inf)
        return propose_spans(masked[None], [window], [target.context], [1])[0]

    return _with_picked_pivots(model, targets, decoding, pick_pivot)


def _with_picked_pivots(
    model: PivotModel,
    targets: Sequence[TextSpan],
    decoding: Decoding,
    pick_pivot: Callable[[TextSpan, Window, Tensor], list[Pivot]],
) -> list[GeneratorOutput]:
    """Ask about the one pivot, or none, that `pick_pivot` gives from a target's window and the predictor's scores."""
    texts = list(dict.fromkeys(target.context for target in targets))
    windows = {text: make_windows(model.tokenizer, text, model.shape) for text in texts}
    targets_in: dict[int, list[TextSpan]] = defaultdict(list)  # by the identity of the window in which they begin
    for target in targets:
        for window in windows[target.context]:
            if window.characters[1] > target.start:
                targets_in[id(window)].append(target)
                break
    tasks = [
        Task(index, window, len(targets_in[id(window)]))
        for index, text in enumerate(texts)
        for window in windows[text]
        if id(window) in targets_in
    ]

    def work(batch: Sequence[Task]) -> dict[TextSpan, GeneratorOutput]:
        asked_targets = []  # in the order of the questions

        def choose(tasks: Sequence[Task], scores: Tensor) -> list[list[Pivot]]:
            pivots: list[list[Pivot]] = [[] for _ in tasks]
            for task, window_scores, window_pivots in zip(tasks, scores.cpu(), pivots, strict=True):
                for target in targets_in[id(task.window)]:
                    for pivot in pick_pivot(target, task.window, window_scores):
                        window_pivots.append(pivot)
                        asked_targets.append(target)
            return pivots

        questions = generate_batch(model, batch, texts, decoding, choose)
        return {
            target: GeneratorOutput([(asked.question, (asked.start, asked.end))], [(asked.start, asked.end)])
            for target, asked in zip(asked_targets, questions, strict=True)
        }

    progress = Progress("asking", "questions", len(targets))
    outputs: dict[TextSpan, GeneratorOutput] = {}
    for _, batch_outputs in retry_on_oom(work, make_batches(model, tasks, decoding)):
        outputs |= batch_outputs
        progress.advance(len(batch_outputs))
    progress.finish()
    return [outputs.get(target, GeneratorOutput([], [])) for target in targets]


def with_free_pivots(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """Ask as a corpus job does. Each target is a whole paragraph."""
    progress = Progress("asking", "paragraphs", len(targets))
    outputs = [GeneratorOutput([], []) for _ in targets]
    done = 0.0
    for batch in generate(model, [target.context for target in targets], decoding):
        for asked in batch.questions:
            outputs[asked.paragraph].questions.append((asked.question, (asked.start, asked.end)))
            outputs[asked.paragraph].pivot.append((asked.start, asked.end))
        done += batch.paragraphs
        progress.advance(round(done) - progress.done)
    progress.finish()
    return outputs


@torch.inference_mode()
def with_induced_pivots(model: PivotModel, targets: Sequence[TextSpan], decoding: Decoding) -> list[GeneratorOutput]:
    """Ask as the paper does: read the target alone, and ask one question a window about all of Eq. 3's pivot.

    That question's answer is taken to be the pivot's likeliest run.
    """

    def work(batch: Sequence[Task]) -> list[GeneratorOutput]:
        windows = collate([task.window for task in batch], model.device)
        states = model.encode(windows)
        logits, _ = model.predictor(states, windows)
        questions: Sequence[list[int] | None] = [None] * len(batch)
        if model.shape.asks:
            cross_kv = model.cross_kv_of_mask(states, windows, hard_pivot(logits, windows.in_paragraph)[:, None])
            one_pivot_each = windows.attention_mask[:, :1]
            questions = [best.tokens for best in beam_search(model, windows, cross_kv, one_pivot_each, decoding)]
        return [
            _induced_output(model, targets[task.paragraph], task.window, window_logits, question)
            for task, window_logits, question in zip(batch, logits.cpu(), questions, strict=True)
        ]

    tasks = [
        Task(index, window, 1)
        for index, target in enumerate(targets)
        for window in make_windows(model.tokenizer, target.text, model.shape)
    ]
    progress = Progress("asking", "windows", len(tasks))
    by_task: dict[int, GeneratorOutput] = {}
    for batch, batch_outputs in retry_on_oom(work, make_batches(model, tasks, decoding)):
        by_task |= dict(zip(map(id, batch), batch_outputs, strict=True))
        progress.advance(len(batch))
    progress.finish()
    outputs = [GeneratorOutput([], []) for _ in targets]
    for task in tasks:  # in the order of the text, which the batches have lost
        outputs[task.paragraph].questions.extend(by_task[id(task)].questions)
        outputs[task.paragraph].pivot.extend(by_task[id(task)].pivot)
    return outputs


def _induced_output(
    model: PivotModel, target: TextSpan, window: Window, logits: Tensor, question: list[int] | None
) -> GeneratorOutput:
    output = GeneratorOutput([], [])
    answer = None
    if model.shape.has_pivot:
        output.pivot.extend(word for word, g in _scored_words(logits, window, target) if g > 0.5)
        for run in propose_runs(logits, window, target.text, 1):
            answer = (target.start + run.start, target.start + run.end)
    if question is not None:
        output.questions.append((detokenize(model.tokenizer, question, target.text), answer))
    return output


@torch.inference_mode()
def word_pivot_probabilities(model: PivotModel, target: TextSpan) -> list[tuple[Offsets, float]]:
    """Give each word of the target its probability of being in the pivot, g of Eq. 3."""
    scored_words = []
    for window in make_windows(model.tokenizer, target.text, model.shape):
        batch = collate([window], model.device)
        logits, span_scores = model.predictor(model.encode(batch), batch)
        # No loss trains the g of a model with a hidden span.
        window_logits = token_coverage(span_scores[0]).logit(1e-6) if model.shape.guesses_answers else logits[0]
        scored_words += _scored_words(window_logits, window, target)
    return scored_words


def token_coverage(span_scores: Tensor) -> Tensor:
    """Compute each token's probability of lying in the span, from the log-probabilities [first token, length - 1]."""
    at_least = span_scores.float().exp().flip(1).cumsum(1).flip(1)  # that a span starts here and is at least so long
    return torch.stack([column.roll(offset) for offset, column in enumerate(at_least.T)]).sum(0)


def _scored_words(logits: Tensor, window: Window, target: TextSpan) -> list[tuple[Offsets, float]]:
    return [
        ((target.start + window.word_starts[first], target.start + window.word_ends[last]), g)
        for (first, last), g in word_probabilities(logits, window)
    ]
