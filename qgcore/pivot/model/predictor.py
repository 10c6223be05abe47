"""The pivot predictor: which tokens, and which spans, are worth asking about."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.chunks import chunks, joined
from qgcore.pivot.model.windows import WindowBatch
from qgcore.pivot.settings import ModelShape

_PAIR_WIDTH = 64


class PivotPredictor(nn.Module):
    def __init__(self, width: int, shape: ModelShape) -> None:
        super().__init__()
        hidden, self.scores_spans = shape.predictor_width, shape.scores_spans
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
        """The logit of g (Eq. 3), [N, T], and the span scores if the variant has them."""
        own, logits, spans = chunks(batch.real), [], []
        for chunk in own:
            z = self.mlp(states[chunk])
            logits.append(self.token(z).squeeze(-1))
            if self.scores_spans:
                spans.append(self._spans(z, WindowBatch(*(part[chunk] for part in batch))))
        return joined(logits, own, batch.real), joined(spans, own, batch.real, -math.inf) if spans else None

    def _spans(self, z: Tensor, batch: WindowBatch) -> Tensor:
        """The log-probability of each span, [N, first token, length - 1].

        A span runs from the start of a word to the end of a word in the same sentence; any other has -inf.
        """
        # A boundary is judged from the tokens on both sides of it.
        start = self.start(torch.cat([z, F.pad(z, (0, 0, 1, -1))], dim=-1))
        end = self.end(torch.cat([z, F.pad(z, (0, 0, -1, 1))], dim=-1))
        pairs = start[..., 1:] @ end[..., 1:].mT / math.sqrt(_PAIR_WIDTH) + start[..., :1] + end[..., :1].mT
        allowed = batch.can_start[:, :, None] & batch.can_end[:, None, :]
        allowed &= batch.sentences[:, :, None] == batch.sentences[:, None, :]

        count, length = z.shape[:2]
        last = torch.arange(length, device=z.device)[:, None] + torch.arange(len(self.length), device=z.device)
        index = last.clamp(max=length - 1).expand(count, -1, -1)  # a window's last token ends no word
        allowed = allowed.gather(2, index)
        scores = (pairs.gather(2, index) + self.length).masked_fill(~allowed, -1e9)
        return scores.flatten(1).log_softmax(-1).view_as(scores).masked_fill(~allowed, -math.inf)
