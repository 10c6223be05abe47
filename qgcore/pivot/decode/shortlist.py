"""The pieces that a question may use: the commonest in questions, and its own window's, the end mark among them.

They are a seventh of T5's vocabulary, which would otherwise cost as much as the decoder's layers. No window sees
another's pieces, so a question does not depend on its batch.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from qgcore.pivot.model.batches import Grid, WindowBatch
from qgcore.pivot.model.network import Network
from qgcore.runtime.fast_linear import fast_linear


class Shortlist(NamedTuple):
    """The output layer for C common pieces, and for up to P more for each of N windows."""

    pieces: Tensor  # [N, C + P]
    common_layer: nn.Module
    window_weights: Tensor  # [N, P, width]
    window_bias: Tensor  # [N, 1, P], -inf at padding

    def logits(self, states: Tensor, grid: Grid) -> Tensor:
        """Compute the logits of Eq. 7, [rows, C + P]."""
        window_logits = self.window_bias.baddbmm(grid.scatter(states).flatten(1, 2), self.window_weights.mT)
        return torch.cat([self.common_layer(states), grid.gather(window_logits)], dim=1).float()

    def select(self, windows: Tensor) -> "Shortlist":
        """Keep only these of the N windows."""
        return Shortlist(
            self.pieces[windows], self.common_layer, self.window_weights[windows], self.window_bias[windows]
        )


def make_shortlist(network: Network, common_pieces: Tensor, batch: WindowBatch) -> Shortlist:
    """Cut the network's output layer down to the pieces that this batch's questions may use."""
    # Each window's distinct uncommon pieces come first, and -1 fills the rest of its row.
    is_covered = ~batch.attention_mask | torch.isin(batch.tokens, common_pieces)
    pieces = batch.tokens.masked_fill(is_covered, -1).sort().values
    is_repeat = pieces == pieces.roll(1, dims=1)
    is_repeat[:, 0] = False
    pieces = pieces.masked_fill(is_repeat, -1).sort(descending=True).values
    if pieces.is_cpu:  # learning the longest row's length would make the host wait for a GPU
        pieces = pieces[:, : max(1, int((pieces >= 0).sum(1).max()))]

    weight = network.output.weight
    bias = weight.new_zeros(len(weight)) if network.output_bias is None else network.output_bias
    return Shortlist(
        pieces=torch.cat([common_pieces.expand(len(pieces), -1), pieces.clamp(min=0)], dim=1),
        # This runs in floats even beside int8 layers, whose error this one layer would multiply by twenty.
        common_layer=fast_linear(weight[common_pieces], bias[common_pieces], network.hardware),
        window_weights=weight[pieces].to(network.dtype),
        window_bias=bias[pieces].masked_fill(pieces < 0, -math.inf).to(network.dtype)[:, None],
    )
