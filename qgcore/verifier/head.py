"""The layers that turn a reader's states into a verdict on one answer."""

import torch
from torch import Tensor, nn

VERDICTS = ("good", "misstates", "wrong_answer", "garbled", "vague")

_HIDDEN_WIDTH = 128
_LOGIT_RANGE = 20.0  # a lead that is larger says no more


class VerdictHead(nn.Module):
    """Reads the states of the first token and of the answer's ends, and the reader's own logits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.states = nn.Sequential(
            nn.Linear(3 * width, _HIDDEN_WIDTH), nn.GELU(), nn.Linear(_HIDDEN_WIDTH, len(VERDICTS))
        )
        self.leads = nn.Linear(2, len(VERDICTS), bias=False)

    def forward(self, states: Tensor, start: Tensor, end: Tensor, answers: Tensor) -> Tensor:
        """Compute the verdicts' logits, [windows, verdicts].

        Args:
            states: The reader's last states, [windows, tokens, width].
            start: Each token's logit as an answer's start, [windows, tokens].
            end: Likewise, as its end.
            answers: The first and the last token of each answer, [windows, 2].
        """
        rows = torch.arange(len(states), device=states.device)
        first, last = answers.unbind(1)
        picked = torch.cat([states[:, 0], states[rows, first], states[rows, last]], dim=1)
        logit = start[rows, first] + end[rows, last]
        rivals = torch.stack([start[:, 0] + end[:, 0], start.logsumexp(1) + end.logsumexp(1)], dim=1)
        leads = (logit[:, None] - rivals).clamp(-_LOGIT_RANGE, _LOGIT_RANGE)  # over no answer, and over all spans
        return self.states(picked.float()) + self.leads(leads)
