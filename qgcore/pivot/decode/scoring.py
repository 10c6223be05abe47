"""The generator's two scores for pairs that anyone wrote, on the scale of those that it writes itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.proposals import word_probabilities
from qgcore.pivot.decode.shortlist import shortlist
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.teacher_forcing import Targets, stack_targets
from qgcore.pivot.model.windows import EOS, Span, Window, WindowBatch, cut, stack, stack_spans
from qgcore.runtime import batching
from qgcore.runtime.devices import retry_on_oom
from qgcore.text import MAX_ANSWER_CHARACTERS

MAX_QUESTION_TOKENS = 128
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
_QUESTIONS_PER_PASS = 8  # of one window; the odd one with dozens would pad its whole batch

Scores = tuple[float | None, float | None]


class _Pair(NamedTuple):
    position: int  # in the caller's list
    span: Span
    question: list[int] | None  # with the end mark; None if it gets no score


class _Task(NamedTuple):
    window: Window
    pairs: list[_Pair]


def score_questions(
    model: PivotModel, pairs: Sequence[tuple[str, int, int, str]], length_penalty: float
) -> list[Scores]:
    """The pivot probability and the question score of each (context, answer start, answer end, question).

    An answer that crosses windows or holds no word gets None for both, and an overlong question for its own. A span
    that the predictor rules out, as too long or as crossing sentences, has a probability of 0.
    """
    tasks = _tasks(model, pairs)
    batches = batching.by_token_budget([_cost(task) for task in tasks], _BATCH_TOKENS[model.device.type])
    work = partial(_score_batch, model, length_penalty=length_penalty)
    scores: dict[int, Scores] = {}
    for _, found in retry_on_oom(work, ([tasks[index] for index in batch] for batch in batches)):
        scores |= found
    return [scores.get(position, (None, None)) for position in range(len(pairs))]


def _tasks(model: PivotModel, pairs: Sequence[tuple[str, int, int, str]]) -> list[_Task]:
    """Each window that holds an answer, with its pairs."""
    by_context = defaultdict(list)
    for position, (context, start, end, question) in enumerate(pairs):
        if 0 <= start < end <= len(context):
            by_context[context].append((position, start, end, question))
    tasks = []
    for context, own in by_context.items():
        windows = [_Task(window, []) for window in cut(model.tokenizer, context, model.shape)]
        for position, start, end, question in own:
            for task in windows:
                if span := task.window.span_of(start, end):
                    task.pairs.append(_Pair(position, span, _tokens(model, question)))
                    break
        tasks += [task for task in windows if task.pairs]
    return tasks


def _tokens(model: PivotModel, question: str) -> list[int] | None:
    tokens = [*model.tokenizer.encode(" ".join(question.split()), add_special_tokens=False).ids, EOS]
    return tokens if model.shape.asks and len(tokens) <= MAX_QUESTION_TOKENS else None


def _cost(task: _Task) -> int:
    """The padded tokens of the window, or of one pass over its questions if those are more."""
    longest = max(len(pair.question or ()) for pair in task.pairs)
    return max(len(task.window.tokens), longest * min(len(task.pairs), _QUESTIONS_PER_PASS))


@torch.inference_mode()
def _score_batch(model: PivotModel, tasks: Sequence[_Task], length_penalty: float) -> dict[int, Scores]:
    batch = stack([task.window for task in tasks], model.device)
    states = model.encode(batch)
    pivots = _pivot_probabilities(model, tasks, states, batch)
    questions = _question_scores(model, tasks, states, batch, length_penalty)
    return {position: (pivot, questions.get(position)) for position, pivot in pivots.items()}


def _pivot_probabilities(
    model: PivotModel, tasks: Sequence[_Task], states: Tensor, batch: WindowBatch
) -> dict[int, float]:
    token_logits, span_scores = model.predictor(states, batch)
    probability = _mean_word_probability if span_scores is None else _span_probability
    return {
        pair.position: probability(scores, task.window, pair.span)
        for task, scores in zip(tasks, (token_logits if span_scores is None else span_scores).cpu(), strict=True)
        for pair in task.pairs
    }


def _span_probability(scores: Tensor, window: Window, span: Span) -> float:
    first, last = span
    if last - first >= scores.shape[1] or window.word_ends[last] - window.word_starts[first] > MAX_ANSWER_CHARACTERS:
        return 0.0
    return math.exp(scores[first, last - first])


def _mean_word_probability(logits: Tensor, window: Window, span: Span) -> float:
    return fmean(g for (first, last), g in word_probabilities(logits, window) if first <= span[1] and span[0] <= last)


def _question_scores(
    model: PivotModel, tasks: Sequence[_Task], states: Tensor, batch: WindowBatch, length_penalty: float
) -> dict[int, float]:
    asked = [[pair for pair in task.pairs if pair.question] for task in tasks]
    scores: dict[int, float] = {}
    for at in range(0, max(map(len, asked)), _QUESTIONS_PER_PASS):
        rows = [row for row, pairs in enumerate(asked) if len(pairs) > at]
        windows = WindowBatch(*(part[rows] for part in batch))
        pairs = [asked[row][at : at + _QUESTIONS_PER_PASS] for row in rows]
        spans, used = stack_spans([[pair.span for pair in own] for own in pairs], model.device)
        targets = stack_targets([[pair.question or [] for pair in own] for own in pairs], model.device)
        decoded = model.network.decode(targets.previous, targets.grid, model.cross_kv(states[rows], windows, spans))
        totals = _log_probabilities(model, model.network.scale_output(decoded), windows, targets).sum(-1)
        means = model.shape.score_scale * totals[used] / (targets.padded >= 0).sum(-1)[used] ** length_penalty
        scores |= dict(zip((pair.position for own in pairs for pair in own), means.tolist(), strict=True))
    return scores


def _log_probabilities(model: PivotModel, decoded: Tensor, windows: WindowBatch, targets: Targets) -> Tensor:
    """Each target token's, [N, K, L], 0 at padding.

    The softmax runs over the search's shortlist and the question's own pieces. It sees no other question's, so a score
    does not depend on its neighbours.
    """
    network, grid, pieces = model.network, targets.grid, targets.padded
    allowed = shortlist(network, model.common_pieces, windows)
    listed_mass = grid.spread(allowed.logits(decoded, grid).logsumexp(-1, keepdim=True))  # [N, K, L, 1]

    # The logit of each of the question's pieces at each of its steps, [N, K, step, piece].
    own = (grid.spread(decoded) @ network.output.weight[pieces].to(decoded.dtype).mT).float()
    if network.output_bias is not None:
        own += network.output_bias[pieces][:, :, None]
    in_window = (pieces[..., None] == windows.tokens.masked_fill(~windows.real, -1)[:, None, None]).any(-1)
    repeated = (pieces[..., None] == pieces[..., None, :]).tril(-1).any(-1)
    added = (pieces >= 0) & ~(torch.isin(pieces, model.common_pieces) | in_window | repeated)

    mass = torch.cat([listed_mass, own.masked_fill(~added[:, :, None], -math.inf)], dim=-1).logsumexp(-1)
    log_probabilities = (own.diagonal(dim1=2, dim2=3) - mass).clamp(max=0)  # the two are rounded apart
    return log_probabilities.masked_fill(pieces < 0, 0)
