"""The pieces that a question may use: the commonest in questions, and its own window's, the end mark among them.

They are a seventh of T5's vocabulary, which would otherwise cost as much as the decoder's layers. No paragraph sees
another's pieces, so a question does not depend on its batch.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from qgcore.pivot.model.attention import Grid
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.windows import WindowBatch
from qgcore.runtime.fast_linear import fast_linear


class Shortlist(NamedTuple):
    """C common pieces, and up to P more for each of N paragraphs."""

    pieces: Tensor  # [N, C + P]
    common: nn.Module
    own: Tensor  # [N, P, width]
    own_bias: Tensor  # [N, 1, P], -inf at padding

    def logits(self, states: Tensor, grid: Grid) -> Tensor:
        """Eq. 7, [rows, C + P]."""
        own = self.own_bias.baddbmm(grid.spread(states).flatten(1, 2), self.own.mT)
        return torch.cat([self.common(states), grid.gather(own)], dim=1).float()

    def select(self, paragraphs: Tensor) -> "Shortlist":
        return Shortlist(self.pieces[paragraphs], self.common, self.own[paragraphs], self.own_bias[paragraphs])


def shortlist(network: Network, common: Tensor, batch: WindowBatch) -> Shortlist:
    tokens = batch.tokens.masked_fill(~batch.real | torch.isin(batch.tokens, common), -1).sort().values
    repeated = tokens == tokens.roll(1, dims=1)
    repeated[:, 0] = False
    tokens = tokens.masked_fill(repeated, -1).sort(descending=True).values
    # Learning how many a window has would make the host wait for a GPU.
    own = tokens[:, : max(1, int((tokens >= 0).sum(1).max()))] if tokens.is_cpu else tokens

    weight, dtype = network.output.weight, network.dtype
    bias = weight.new_zeros(len(weight)) if network.output_bias is None else network.output_bias
    return Shortlist(
        pieces=torch.cat([common.expand(len(own), -1), own.clamp(min=0)], dim=1),
        # In floats even beside int8 layers, whose error this one layer would multiply by twenty.
        common=fast_linear(weight[common], bias[common], network.hardware),
        own=weight[own].to(dtype),
        own_bias=bias[own].masked_fill(own < 0, -math.inf).to(dtype)[:, None],
    )
