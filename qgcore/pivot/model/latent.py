"""The pivot as a hidden variable: the hard choice, its gradient, and the auxiliary loss that keeps it in use."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LIKELIHOOD_ONLY, _FULL_WEIGHT = 0.2, 0.6  # shares of training


def hard_pivot(logits: Tensor, in_paragraph: Tensor) -> Tensor:
    """z of Eq. 3, exactly 0 or 1, with the gradient of g: the straight-through estimator of Eq. 9."""
    g = logits.sigmoid()
    return ((g > 0.5) + (g - g.detach())) * in_paragraph


def auxiliary_share(progress: float) -> float:
    """How much of lambda (Eq. 11) applies: none at first, then more and more."""
    return min(1.0, max(0.0, (progress - _LIKELIHOOD_ONLY) / (_FULL_WEIGHT - _LIKELIHOOD_ONLY)))


class AuxiliaryPredictor(nn.Module):
    """Eq. 10: finds the pivot again from the paragraph's states and the question's."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(width, heads, width, dropout=0.0, batch_first=True, norm_first=True)
        self.token = nn.Linear(width, 1)

    def forward(self, states: Tensor, real: Tensor, question: Tensor, question_real: Tensor) -> Tensor:
        """The logit of b, [questions, T], from H [questions, T, width] and S [questions, L, width]."""
        padding = ~torch.cat([real, question_real], dim=1)
        mixed = self.layer(torch.cat([states, question], dim=1), src_key_padding_mask=padding)
        return self.token(mixed[:, : states.shape[1]]).squeeze(-1).float()


def auxiliary_loss(logits: Tensor, pivot: Tensor, in_paragraph: Tensor) -> Tensor:
    """Eq. 10. z is only a label here: a gradient into it would reward a pivot for being easy to guess."""
    return mean_over(F.binary_cross_entropy_with_logits(logits, pivot.detach(), reduction="none"), in_paragraph)


def mean_over(values: Tensor, counted: Tensor) -> Tensor:
    """Indexing by the mask would make the host wait for the device."""
    return values.where(counted, 0).sum() / counted.sum()
