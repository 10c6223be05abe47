"""The answer-pivot model: an encoder gives H, a predictor picks the pivot, and the decoder reads C = H + Z."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.device import Hardware
from qgcore.pivot.attention import Memory
from qgcore.pivot.layers import Linear
from qgcore.pivot.network import Network
from qgcore.pivot.predictor import PivotPredictor
from qgcore.pivot.pretrained import Backbone
from qgcore.pivot.roles import OUTSIDE, assign_roles, role_count
from qgcore.pivot.settings import AdapterShape
from qgcore.pivot.windows import WindowBatch


class PivotModel(nn.Module):
    def __init__(self, backbone: Backbone, shape: AdapterShape) -> None:
        super().__init__()
        self.shape, self.tokenizer = shape, backbone.tokenizer
        self.network = Network(backbone.sizes, shape.rank, shape.encoder_layers)
        self.network.load_state_dict(backbone.weights, strict=False, assign=True)
        self.predictor = PivotPredictor(backbone.sizes.width, shape.predictor_width, shape.max_answer_tokens)
        table = 0.02 * torch.randn(role_count(shape.distance_edges), backbone.sizes.width)
        table[OUTSIDE] = 0  # so that training starts from what the backbone knows
        self.role_table = nn.Parameter(table)
        self.common_pieces = nn.Buffer(torch.arange(min(shape.common_pieces, backbone.sizes.vocabulary)))

    @property
    def device(self) -> torch.device:
        return self.role_table.device

    def adapter(self) -> dict[str, nn.Parameter]:
        """The weights that training changes."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def stored(self) -> dict[str, Tensor]:
        """What a model's file holds: all that the backbone does not."""
        return {**self.adapter(), "common_pieces": self.common_pieces}

    def place(self, hardware: Hardware, *, merge: bool) -> Self:
        """Move to the device, with the large matrices in its precision. A merged model can no longer be trained."""
        for module in self.network.modules():
            if isinstance(module, Linear):
                if merge:
                    module.merge()
                module.weight = nn.Parameter(module.weight.to(hardware.dtype), requires_grad=False)
        return self.to(hardware.device)

    def encode(self, batch: WindowBatch) -> Tensor:
        return self.network.encode(batch.tokens, batch.real)

    def remember(self, states: Tensor, batch: WindowBatch, spans: Tensor) -> Memory:
        """What the decoder reads for the pivots `spans`, [N, K, 2]."""
        roles = F.one_hot(assign_roles(spans, batch.sentences, self.shape.distance_edges), len(self.role_table))
        return self.network.remember(states, batch.real, self.role_table, roles)
