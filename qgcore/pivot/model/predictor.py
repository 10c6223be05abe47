"""The pivot predictor, which says what tokens and spans are worth asking about, and the paper's auxiliary one."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.batches import WindowBatch, join_chunks, split_into_chunks
from qgcore.pivot.settings import ModelShape

_PAIR_WIDTH = 64  # of the vectors whose product scores a start together with an end


class PivotPredictor(nn.Module):
    """Scores each token as the paper does (Eq. 3), and each span if the variant has a span scorer."""

    def __init__(self, width: int, shape: ModelShape) -> None:
        super().__init__()
        hidden = shape.predictor_width
        self.scores_spans = shape.scores_spans
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU())
        self.token = nn.Linear(hidden, 1)
        for weight in self.token.parameters():  # a random first pivot would outlast a latent one's weak gradient
            nn.init.zeros_(weight)
        if self.scores_spans:
            self.start = nn.Linear(2 * hidden, 1 + _PAIR_WIDTH)
            self.end = nn.Linear(2 * hidden, 1 + _PAIR_WIDTH)
            lengths = torch.arange(1.0, shape.max_answer_tokens + 1)
            self.length = nn.Parameter(-1.5 * lengths.log())  # short answers are commoner

    def forward(self, states: Tensor, batch: WindowBatch) -> tuple[Tensor, Tensor | None]:
        """Return the logit of g (Eq. 3), [N, T], and the spans' log-probabilities if the variant has them."""
        chunks = split_into_chunks(batch.attention_mask)
        token_logits = []
        span_scores = []
        for chunk in chunks:
            hidden = self.mlp(states[chunk])
            token_logits.append(self.token(hidden).squeeze(-1))
            if self.scores_spans:
                span_scores.append(self._score_spans(hidden, batch.select(chunk)))
        return (
            join_chunks(token_logits, chunks, batch.attention_mask),
            join_chunks(span_scores, chunks, batch.attention_mask, -math.inf) if self.scores_spans else None,
        )

    def _score_spans(self, hidden: Tensor, batch: WindowBatch) -> Tensor:
        """Compute the log-probability of each span, [N, first token, length - 1].

        A span runs from the start of a word to the end of a word in the same sentence. Any other has -inf.
        """
        # A boundary is judged from the tokens on both sides of it.
        start = self.start(torch.cat([hidden, F.pad(hidden, (0, 0, 1, -1))], dim=-1))
        end = self.end(torch.cat([hidden, F.pad(hidden, (0, 0, -1, 1))], dim=-1))
        # Both of these are [N, first token, last token].
        pair_scores = start[..., 1:] @ end[..., 1:].mT / math.sqrt(_PAIR_WIDTH) + start[..., :1] + end[..., :1].mT
        allowed = batch.can_start[:, :, None] & batch.can_end[:, None, :]
        allowed &= batch.sentences[:, :, None] == batch.sentences[:, None, :]

        n, t, _ = hidden.shape
        last = torch.arange(t, device=hidden.device)[:, None] + torch.arange(len(self.length), device=hidden.device)
        last = last.clamp(max=t - 1).expand(n, -1, -1)  # a window's last token ends no word, so these are not allowed
        allowed = allowed.gather(2, last)
        scores = (pair_scores.gather(2, last) + self.length).masked_fill(~allowed, -1e9)
        return scores.flatten(1).log_softmax(-1).view_as(scores).masked_fill(~allowed, -math.inf)


def hard_pivot(logits: Tensor, in_paragraph: Tensor) -> Tensor:
    """Compute z of Eq. 3, exactly 0 or 1, with the gradient of g: the straight-through estimator of Eq. 9."""
    g = logits.sigmoid()
    return ((g > 0.5) + (g - g.detach())) * in_paragraph


class AuxiliaryPredictor(nn.Module):
    """Finds the pivot again from the paragraph's states and the question's (Eq. 10), which keeps it in use."""

    def __init__(self, width: int) -> None:
        super().__init__()
        heads = width // math.gcd(width, 64)
        self.layer = nn.TransformerEncoderLayer(width, heads, width, dropout=0.0, batch_first=True, norm_first=True)
        self.token = nn.Linear(width, 1)

    def forward(self, states: Tensor, attention_mask: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        """Compute the logit of b, [questions, T], from H [questions, T, width] and S [questions, L, width]."""
        padding = ~torch.cat([attention_mask, question_mask], dim=1)
        joint = self.layer(torch.cat([states, question], dim=1), src_key_padding_mask=padding)
        return self.token(joint[:, : states.shape[1]]).squeeze(-1).float()
