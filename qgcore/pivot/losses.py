"""The losses of supervised training."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.attention import Grid
from qgcore.pivot.examples import Example
from qgcore.pivot.model import PivotModel
from qgcore.pivot.windows import PAD, pad, stack, stack_spans


class Losses(NamedTuple):
    question: Tensor  # Eq. 8, a mean over question tokens
    token: Tensor  # Eq. 12, a mean over paragraph tokens
    span: Tensor  # the span scorer's, a mean over answers


def losses(model: PivotModel, examples: Sequence[Example]) -> Losses:
    batch = stack([example.window for example in examples], model.device)
    spans, used = stack_spans([example.spans for example in examples], model.device)
    states = model.encode(batch)
    token_logits, span_scores = model.predictor(states, batch)

    count, pivots = used.shape
    rows = [row for e in examples for row in [*e.questions, *[[]] * (pivots - len(e.questions))]]
    targets = pad(rows, -1, model.device)  # [N * K, L]
    grid = Grid((count, pivots, targets.shape[1]), (targets.flatten() >= 0).nonzero().squeeze(1))
    previous = F.pad(targets, (1, -1), value=PAD)
    decoded = model.network.decode(previous.flatten()[grid.index], grid, model.remember(states, batch, spans))
    # The softmax runs over the pieces that a question is likely to use, a sixth of T5's vocabulary.
    gold = targets.flatten()[grid.index]
    pieces, places = torch.cat([gold, model.common_pieces, batch.tokens.flatten()]).unique(return_inverse=True)
    return Losses(
        question=F.cross_entropy(model.network.logits(decoded, pieces), places[: len(gold)]),
        token=token_loss(token_logits, spans, used, batch.sentences >= 0),
        span=span_loss(span_scores, spans, used),
    )


def token_loss(logits: Tensor, spans: Tensor, used: Tensor, in_paragraph: Tensor) -> Tensor:
    """Eq. 12, with a_i = 1 for a token in any of the paragraph's answers."""
    at = torch.arange(logits.shape[1], device=logits.device)
    answers = ((at >= spans[..., :1]) & (at <= spans[..., 1:]) & used[..., None]).any(1)
    return F.binary_cross_entropy_with_logits(logits[in_paragraph], answers[in_paragraph].float())


def span_loss(scores: Tensor, spans: Tensor, used: Tensor) -> Tensor:
    """The negative log-likelihood of the answers that the scorer could propose."""
    max_tokens = scores.shape[2]
    extra = spans[..., 1] - spans[..., 0]
    gold = scores.flatten(1).gather(1, spans[..., 0] * max_tokens + extra.clamp(max=max_tokens - 1))
    possible = used & (extra < max_tokens) & gold.isfinite()
    return -gold[possible].sum() / possible.sum().clamp(min=1)
