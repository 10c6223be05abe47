"""The losses of each variant, and their weights. model/batches.py names the shapes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.batches import WindowBatch, collate, collate_questions, collate_spans
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.predictor import hard_pivot
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train.examples import GUESSES, Example
from qgcore.runtime.batching import pad

PIVOT_SHARE = "pivot_share"
_MIN_SPAN_SCORE = -30.0  # in place of -inf, which no weight of 0 cancels
# The auxiliary loss's weight rises between these shares of training.
_AUXILIARY_RAMP_START = 0.2
_AUXILIARY_RAMP_END = 0.6


def compute_losses(model: PivotModel, examples: Sequence[Example]) -> dict[str, Tensor]:
    """Compute the mean losses that the variant has: question (Eq. 8), auxiliary (Eq. 10), token (Eq. 12) and span.

    Where the pivot is the paper's (Eq. 3), the share of tokens in it is returned beside them.
    """
    shape = model.shape
    batch = collate([example.window for example in examples], model.device)
    in_paragraph = batch.in_paragraph
    states = model.encode(batch)
    token_logits, span_scores = model.predictor(states, batch)
    if shape.guesses_answers:
        return hidden_span_losses(model, examples, batch, states, span_scores)

    losses = {}
    pivot = hard_pivot(token_logits, in_paragraph)
    if shape.has_pivot and not shape.scores_spans:
        losses[PIVOT_SHARE] = _masked_mean(pivot.detach(), in_paragraph)
    if shape.learns_answers:
        spans, span_mask = collate_spans([example.spans for example in examples], model.device)
        losses["token"] = token_loss(token_logits, spans, span_mask, in_paragraph)
    if not shape.asks:
        return losses

    questions = collate_questions([example.questions for example in examples], model.device)
    if shape.scores_spans:
        losses["span"] = span_loss(span_scores, spans, span_mask)
        cross_kv = model.cross_kv(states, batch, spans)
    else:
        cross_kv = model.cross_kv_of_mask(states, batch, pivot[:, None].expand(-1, questions.grid.shape[1], -1))
    decoded = model.network.decode(questions, cross_kv)
    losses["question"] = question_loss(model, decoded, questions.targets, batch.tokens)
    if model.auxiliary:
        cells = [(row, column) for row, example in enumerate(examples) for column in range(len(example.questions))]
        rows, columns = pad(cells, -1, model.device).T  # each question's place in [N, K]
        question_mask = questions.padded[rows, columns] >= 0
        with model.network.hardware.autocast():
            logits = model.auxiliary(
                states[rows], batch.attention_mask[rows], questions.grid.scatter(decoded)[rows, columns], question_mask
            )
        losses["auxiliary"] = auxiliary_loss(logits, pivot[rows], in_paragraph[rows])
    return losses


def hidden_span_losses(
    model: PivotModel, examples: Sequence[Example], batch: WindowBatch, states: Tensor, span_scores: Tensor
) -> dict[str, Tensor]:
    """Compute the question and span losses of each guess, weighted by how well the guess explains its question.

    Their gradient is that of the question's likelihood summed over the guesses.
    """
    spans, span_mask = collate_spans([example.spans for example in examples], model.device)
    repeated = [[question for question in example.questions for _ in range(GUESSES)] for example in examples]
    questions = collate_questions(repeated, model.device)
    decoded = model.network.decode(questions, model.cross_kv(states, batch, spans))
    token_losses = question_loss(model, decoded, questions.targets, batch.tokens, reduction="none")
    # From here on, every tensor is [N, K].
    question_losses = questions.grid.scatter(token_losses[:, None].float()).sum((2, 3))
    span_losses = -_gather_span_scores(span_scores, spans).where(span_mask, 0).clamp(min=_MIN_SPAN_SCORE)
    rows = [[*example.log_priors, *[0.0] * (spans.shape[1] - len(example.log_priors))] for example in examples]
    log_priors = torch.tensor(rows).to(model.device, non_blocking=True)
    log_joint = log_priors - question_losses.detach() - span_losses.detach()
    posterior = log_joint.unflatten(1, (-1, GUESSES)).softmax(-1).flatten(1) * span_mask
    return {
        "question": (posterior * question_losses).sum() * GUESSES / len(questions.targets),
        "span": (posterior * span_losses).sum() / posterior.sum(),
    }


def total_loss(losses: dict[str, Tensor], settings: TrainSettings, progress: float) -> Tensor:
    """Sum the weighted losses (Eq. 11 and 13) at a share `progress` of training."""
    ramp = (progress - _AUXILIARY_RAMP_START) / (_AUXILIARY_RAMP_END - _AUXILIARY_RAMP_START)
    weights = {
        "question": 1.0,
        "auxiliary": settings.auxiliary_weight * min(1.0, max(0.0, ramp)),
        "token": settings.token_weight,
        "span": settings.span_weight,
    }
    return torch.stack([weight * losses[name] for name, weight in weights.items() if name in losses]).sum()


def question_loss(
    model: PivotModel, decoded: Tensor, targets: Tensor, window_tokens: Tensor, reduction: str = "mean"
) -> Tensor:
    """Compute Eq. 8. The softmax runs over the pieces that a question is likely to use, a sixth of T5's vocabulary."""
    likely = torch.cat([targets, model.common_pieces, window_tokens.flatten()])
    if likely.is_cpu:
        pieces, indices = likely.unique(return_inverse=True)
        return F.cross_entropy(model.network.logits(decoded, pieces), indices[: len(targets)], reduction=reduction)
    # A GPU scores every piece sooner than the host could learn how many are likely.
    logits = model.network.logits(decoded, torch.arange(model.network.config.vocabulary, device=likely.device))
    mask = logits.new_full(logits.shape[1:], -math.inf).index_fill_(0, likely, 0)
    return F.cross_entropy(logits + mask, targets, reduction=reduction)


def auxiliary_loss(logits: Tensor, pivot: Tensor, in_paragraph: Tensor) -> Tensor:
    """Compute Eq. 10. z is only a label here: a gradient into it would reward a pivot for being easy to guess."""
    return _masked_mean(F.binary_cross_entropy_with_logits(logits, pivot.detach(), reduction="none"), in_paragraph)


def token_loss(logits: Tensor, spans: Tensor, span_mask: Tensor, in_paragraph: Tensor) -> Tensor:
    """Compute Eq. 12, with a_i = 1 for a token in any of the window's answers."""
    positions = torch.arange(logits.shape[1], device=logits.device)
    in_answer = ((positions >= spans[..., :1]) & (positions <= spans[..., 1:]) & span_mask[..., None]).any(1)
    return _masked_mean(F.binary_cross_entropy_with_logits(logits, in_answer.float(), reduction="none"), in_paragraph)


def span_loss(scores: Tensor, spans: Tensor, span_mask: Tensor) -> Tensor:
    """Compute the negative log-likelihood of those answers that the span scorer could propose."""
    gold_scores = _gather_span_scores(scores, spans)
    is_possible = span_mask & gold_scores.isfinite()
    return -gold_scores.where(is_possible, 0).sum() / is_possible.sum().clamp(min=1)


def _gather_span_scores(scores: Tensor, spans: Tensor) -> Tensor:
    """Look up the spans' scores, [N, K], with -inf for a span that the scorer cannot propose."""
    max_tokens = scores.shape[2]
    extra_tokens = spans[..., 1] - spans[..., 0]
    gathered = scores.flatten(1).gather(1, spans[..., 0] * max_tokens + extra_tokens.clamp(max=max_tokens - 1))
    return gathered.where(extra_tokens < max_tokens, -math.inf)


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    # Indexing by the mask would make the host wait for the device.
    return values.where(mask, 0).sum() / mask.sum()
