"""The losses of each variant, and their weights."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.latent import auxiliary_loss, auxiliary_share, hard_pivot, mean_over
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.teacher_forcing import stack_targets
from qgcore.pivot.model.windows import WindowBatch, stack, stack_spans
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train.examples import GUESSES, Example
from qgcore.runtime.padding import pad

PIVOT_SHARE = "pivot_share"
_LEAST_SPAN_SCORE = -30.0  # in place of -inf, which no weight of 0 cancels


def losses(model: PivotModel, examples: Sequence[Example]) -> dict[str, Tensor]:
    """Those of the model's variant, each a mean: question (Eq. 8), auxiliary (Eq. 10), token (Eq. 12) and span.

    Beside them stands the share of tokens in the pivot, where the pivot is Eq. 3's.
    """
    shape, found = model.shape, {}
    batch = stack([example.window for example in examples], model.device)
    in_paragraph = batch.sentences >= 0
    states = model.encode(batch)
    token_logits, span_scores = model.predictor(states, batch)
    if shape.guesses_answers and span_scores is not None:
        return hidden_span_losses(model, examples, batch, states, span_scores)
    pivot = hard_pivot(token_logits, in_paragraph)
    if shape.has_pivot and not shape.scores_spans:
        found[PIVOT_SHARE] = mean_over(pivot.detach(), in_paragraph)
    if shape.learns_answers:
        spans, used = stack_spans([example.spans for example in examples], model.device)
        found["token"] = token_loss(token_logits, spans, used, in_paragraph)
    if not shape.asks:
        return found

    _, gold, previous, grid = stack_targets([example.questions for example in examples], model.device)
    if span_scores is not None:
        found["span"] = span_loss(span_scores, spans, used)
        cross_kv = model.cross_kv(states, batch, spans)
    else:
        cross_kv = model.cross_kv_of_mask(states, batch, pivot[:, None].expand(-1, grid.shape[1], -1))
    decoded = model.network.decode(previous, grid, cross_kv)
    found["question"] = question_loss(model, decoded, gold, batch.tokens)
    if model.auxiliary:
        live = grid.spread(torch.ones_like(decoded[:, :1])).squeeze(-1) > 0  # [N, K, L]
        places = [(row, at) for row, example in enumerate(examples) for at in range(len(example.questions))]
        own, slot = pad(places, -1, model.device).T
        with model.network.hardware.autocast():
            logits = model.auxiliary(states[own], batch.real[own], grid.spread(decoded)[own, slot], live[own, slot])
        found["auxiliary"] = auxiliary_loss(logits, pivot[own], in_paragraph[own])
    return found


def hidden_span_losses(
    model: PivotModel, examples: Sequence[Example], batch: WindowBatch, states: Tensor, span_scores: Tensor
) -> dict[str, Tensor]:
    """The question and span losses of each guess, weighted by how well it explains its question.

    Their gradient is that of the question's likelihood summed over the guesses.
    """
    spans, used = stack_spans([example.spans for example in examples], model.device)
    repeated = [[question for question in example.questions for _ in range(GUESSES)] for example in examples]
    _, gold, previous, grid = stack_targets(repeated, model.device)
    decoded = model.network.decode(previous, grid, model.cross_kv(states, batch, spans))
    each_token = question_loss(model, decoded, gold, batch.tokens, reduction="none")
    question = grid.spread(each_token[:, None].float()).sum((2, 3))  # [N, K], like the rest
    span = -_scores_of(span_scores, spans).where(used, 0).clamp(min=_LEAST_SPAN_SCORE)
    rows = [[*example.log_priors, *[0.0] * (used.shape[1] - len(example.log_priors))] for example in examples]
    log_joint = torch.tensor(rows).to(model.device, non_blocking=True) - question.detach() - span.detach()
    posterior = log_joint.unflatten(1, (-1, GUESSES)).softmax(-1).flatten(1) * used
    return {
        "question": (posterior * question).sum() * GUESSES / len(gold),
        "span": (posterior * span).sum() / posterior.sum(),
    }


def objective(found: dict[str, Tensor], settings: TrainSettings, progress: float) -> Tensor:
    """Eq. 11 and 13, at a share `progress` of training."""
    weights = {
        "question": 1.0,
        "auxiliary": settings.auxiliary_weight * auxiliary_share(progress),
        "token": settings.token_weight,
        "span": settings.span_weight,
    }
    return torch.stack([weight * found[name] for name, weight in weights.items() if name in found]).sum()


def question_loss(model: PivotModel, decoded: Tensor, gold: Tensor, read: Tensor, reduction: str = "mean") -> Tensor:
    """Eq. 8. The softmax runs over the pieces that a question is likely to use, a sixth of T5's vocabulary."""
    likely = torch.cat([gold, model.common_pieces, read.flatten()])
    if likely.is_cpu:
        pieces, places = likely.unique(return_inverse=True)
        return F.cross_entropy(model.network.logits(decoded, pieces), places[: len(gold)], reduction=reduction)
    # A GPU scores every piece sooner than the host could learn how many are likely.
    logits = model.network.logits(decoded, torch.arange(model.network.sizes.vocabulary, device=likely.device))
    unlikely = logits.new_full(logits.shape[1:], -math.inf).index_fill_(0, likely, 0)
    return F.cross_entropy(logits + unlikely, gold, reduction=reduction)


def token_loss(logits: Tensor, spans: Tensor, used: Tensor, in_paragraph: Tensor) -> Tensor:
    """Eq. 12, with a_i = 1 for a token in any of the paragraph's answers."""
    at = torch.arange(logits.shape[1], device=logits.device)
    answers = ((at >= spans[..., :1]) & (at <= spans[..., 1:]) & used[..., None]).any(1)
    return mean_over(F.binary_cross_entropy_with_logits(logits, answers.float(), reduction="none"), in_paragraph)


def span_loss(scores: Tensor, spans: Tensor, used: Tensor) -> Tensor:
    """The negative log-likelihood of the answers that the scorer could propose."""
    gold = _scores_of(scores, spans)
    possible = used & gold.isfinite()
    return -gold.where(possible, 0).sum() / possible.sum().clamp(min=1)


def _scores_of(scores: Tensor, spans: Tensor) -> Tensor:
    """[N, K], with -inf for a span that the scorer cannot propose."""
    max_tokens, extra = scores.shape[2], spans[..., 1] - spans[..., 0]
    found = scores.flatten(1).gather(1, spans[..., 0] * max_tokens + extra.clamp(max=max_tokens - 1))
    return found.where(extra < max_tokens, -math.inf)
