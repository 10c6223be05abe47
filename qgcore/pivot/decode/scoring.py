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
from qgcore.pivot.decode.shortlist import make_shortlist
from qgcore.pivot.model.batches import QuestionBatch, WindowBatch, collate, collate_questions, collate_spans
from qgcore.pivot.model.casing import restore_case
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Span, Window, encode_question, make_windows
from qgcore.runtime import batching
from qgcore.runtime.devices import retry_on_oom
from qgcore.text import MAX_ANSWER_CHARACTERS

MAX_QUESTION_TOKENS = 128
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
_QUESTIONS_PER_PASS = 8  # of one window; the odd one with dozens would pad its whole batch

Scores = tuple[float | None, float | None]  # the pivot's probability, and the question's score


class _Pair(NamedTuple):
    position: int  # in the caller's list
    span: Span
    question: list[int]  # with the end mark; empty if it gets no score


class _Task(NamedTuple):
    window: Window
    pairs: list[_Pair]

    @property
    def padded_tokens(self) -> int:
        """The tokens of the window, or of one pass over its questions if those are more."""
        longest = max(len(pair.question) for pair in self.pairs)
        return max(len(self.window.tokens), longest * min(len(self.pairs), _QUESTIONS_PER_PASS))


def score_questions(
    model: PivotModel, pairs: Sequence[tuple[str, int, int, str]], length_penalty: float
) -> list[Scores]:
    """Give each (context, answer start, answer end, question) its pivot probability and its question score.

    An answer that crosses windows or holds no word gets None for both, and an overlong question for its own. A span
    that the predictor rules out, as too long or as crossing sentences, has a probability of 0.
    """
    tasks = _make_tasks(model, pairs)
    batches = batching.by_token_budget([task.padded_tokens for task in tasks], _BATCH_TOKENS[model.device.type])
    work = partial(_score_batch, model, length_penalty=length_penalty)
    scores: dict[int, Scores] = {}
    for _, batch_scores in retry_on_oom(work, ([tasks[index] for index in batch] for batch in batches)):
        scores |= batch_scores
    return [scores.get(position, (None, None)) for position in range(len(pairs))]


def _make_tasks(model: PivotModel, pairs: Sequence[tuple[str, int, int, str]]) -> list[_Task]:
    """Group the pairs by the window that holds their answer, so that each window is encoded once."""
    by_context = defaultdict(list)
    for position, (context, start, end, question) in enumerate(pairs):
        if 0 <= start < end <= len(context):
            by_context[context].append((position, start, end, question))
    tasks = []
    for context, context_pairs in by_context.items():
        windows = make_windows(model.tokenizer, restore_case(context, model.tokenizer), model.shape)
        context_tasks = [_Task(window, []) for window in windows]
        for position, start, end, question in context_pairs:
            for task in context_tasks:
                span = task.window.span_of(start, end)
                if span:
                    task.pairs.append(_Pair(position, span, _question_tokens(model, question)))
                    break
        tasks += [task for task in context_tasks if task.pairs]
    return tasks


def _question_tokens(model: PivotModel, question: str) -> list[int]:
    tokens = encode_question(model.tokenizer, question)
    return tokens if model.shape.asks and len(tokens) <= MAX_QUESTION_TOKENS else []


@torch.inference_mode()
def _score_batch(model: PivotModel, tasks: Sequence[_Task], length_penalty: float) -> dict[int, Scores]:
    batch = collate([task.window for task in tasks], model.device)
    states = model.encode(batch)
    pivots = _pivot_probabilities(model, tasks, states, batch)
    questions = _question_scores(model, tasks, states, batch, length_penalty)
    return {position: (pivot, questions.get(position)) for position, pivot in pivots.items()}


def _pivot_probabilities(
    model: PivotModel, tasks: Sequence[_Task], states: Tensor, batch: WindowBatch
) -> dict[int, float]:
    token_logits, span_scores = model.predictor(states, batch)
    scores = token_logits if span_scores is None else span_scores
    probability = _mean_word_probability if span_scores is None else _span_probability
    return {
        pair.position: probability(window_scores, task.window, pair.span)
        for task, window_scores in zip(tasks, scores.cpu(), strict=True)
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
    """Score the questions as the beam search would, in passes over a few of each window's."""
    scorable = [[pair for pair in task.pairs if pair.question] for task in tasks]
    scores: dict[int, float] = {}
    for start in range(0, max(map(len, scorable)), _QUESTIONS_PER_PASS):
        rows = [row for row, pairs in enumerate(scorable) if len(pairs) > start]
        groups = [scorable[row][start : start + _QUESTIONS_PER_PASS] for row in rows]
        windows = batch.select(rows)
        spans, pivot_mask = collate_spans([[pair.span for pair in group] for group in groups], model.device)
        questions = collate_questions([[pair.question for pair in group] for group in groups], model.device)
        decoded = model.network.decode(questions, model.cross_kv(states[rows], windows, spans))
        totals = _log_probabilities(model, model.network.scale_output(decoded), windows, questions).sum(-1)
        lengths = (questions.padded >= 0).sum(-1)
        normalized = model.shape.score_scale * totals[pivot_mask] / lengths[pivot_mask] ** length_penalty
        positions = [pair.position for group in groups for pair in group]
        scores |= dict(zip(positions, normalized.tolist(), strict=True))
    return scores


def _log_probabilities(model: PivotModel, decoded: Tensor, windows: WindowBatch, questions: QuestionBatch) -> Tensor:
    """Compute the log-probability of each question token, [N, K, L], with 0 at padding.

    The softmax runs over the search's shortlist and the question's own pieces. It sees no other question's, so a score
    does not depend on its neighbours.
    """
    network = model.network
    grid = questions.grid
    pieces = questions.padded
    shortlist = make_shortlist(network, model.common_pieces, windows)
    shortlist_mass = grid.scatter(shortlist.logits(decoded, grid).logsumexp(-1, keepdim=True))  # [N, K, L, 1]

    # The logit of each of the question's pieces at each of its steps, [N, K, step, piece].
    logits = (grid.scatter(decoded) @ network.output.weight[pieces].to(decoded.dtype).mT).float()
    if network.output_bias is not None:
        logits += network.output_bias[pieces][:, :, None]
    in_window = (pieces[..., None] == windows.tokens.masked_fill(~windows.attention_mask, -1)[:, None, None]).any(-1)
    is_repeat = (pieces[..., None] == pieces[..., None, :]).tril(-1).any(-1)
    is_extra = (pieces >= 0) & ~(torch.isin(pieces, model.common_pieces) | in_window | is_repeat)

    mass = torch.cat([shortlist_mass, logits.masked_fill(~is_extra[:, :, None], -math.inf)], dim=-1).logsumexp(-1)
    log_probabilities = (logits.diagonal(dim1=2, dim2=3) - mass).clamp(max=0)  # the two are rounded apart
    return log_probabilities.masked_fill(pieces < 0, 0)
