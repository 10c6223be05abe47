"""The answer-pivot model: an encoder gives H, a predictor picks the pivot, and the decoder reads C = H + Z."""

import math
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.backbone import Backbone
from qgcore.pivot.model.chunks import chunks, joined
from qgcore.pivot.model.kv_cache import CrossKV
from qgcore.pivot.model.latent import AuxiliaryPredictor
from qgcore.pivot.model.layers import Linear
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.predictor import PivotPredictor
from qgcore.pivot.model.roles import INSIDE, OUTSIDE, assign_roles, role_count
from qgcore.pivot.model.windows import WindowBatch
from qgcore.pivot.settings import ModelShape
from qgcore.runtime.devices import Hardware

# A CPU that already rounds, to int8 or bfloat16, also drops a beam whose log-probability is this far below the best.
_BEAM_MARGIN = 2.0


class PivotModel(nn.Module):
    def __init__(self, backbone: Backbone, shape: ModelShape) -> None:
        super().__init__()
        sizes = backbone.sizes
        self.shape, self.tokenizer = shape, backbone.tokenizer
        self.network = Network(sizes, shape.rank, shape.encoder_layers)
        self.network.set_backbone_weights(backbone.weights)
        self.predictor = PivotPredictor(sizes.width, shape)
        table = 0.02 * torch.randn(role_count(shape.distance_edges) if shape.scores_spans else 2, sizes.width)
        table[OUTSIDE] = 0  # so that training starts from what the backbone knows
        self.role_table = nn.Parameter(table)
        self.auxiliary = None
        if shape.induces_pivot:
            self.auxiliary = AuxiliaryPredictor(sizes.width, sizes.width // math.gcd(sizes.width, 64))
        self.common_pieces: Tensor = nn.Buffer(torch.arange(min(shape.common_pieces, sizes.vocabulary)))
        self.beam_margin: float | None = None

    @property
    def device(self) -> torch.device:
        return self.role_table.device

    def adapter(self) -> dict[str, nn.Parameter]:
        """The weights that training changes."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def stored(self) -> dict[str, Tensor]:
        """What a model's file holds: all that a pretrained backbone does not."""
        return {**self.adapter(), "common_pieces": self.common_pieces}

    def place(self, hardware: Hardware, *, merge: bool) -> Self:
        """Move to the device, with the large matrices in its precision. A merged model can no longer be trained."""
        rounds = hardware.int8 or hardware.dtype != torch.float32
        self.beam_margin = _BEAM_MARGIN if rounds and hardware.device.type == "cpu" else None
        if merge:
            self.requires_grad_(False).network.merge(hardware)
        for module in self.network.modules():
            if isinstance(module, Linear):
                module.prepare(hardware.dtype)
        return self.to(hardware.device)

    def encode(self, batch: WindowBatch) -> Tensor:
        own = chunks(batch.real)
        return joined([self.network.encode(batch.tokens[chunk], batch.real[chunk]) for chunk in own], own, batch.real)

    def cross_kv(self, states: Tensor, batch: WindowBatch, spans: Tensor) -> CrossKV:
        """What the decoder reads for the pivots `spans`, [N, K, 2]."""
        roles = assign_roles(spans, batch.sentences, self.shape.distance_edges)
        if not self.shape.scores_spans:
            return self.cross_kv_of_mask(states, batch, (roles == INSIDE).float())
        return self.network.cross_kv(states, batch.real, self.role_table, F.one_hot(roles, len(self.role_table)))

    def cross_kv_of_mask(self, states: Tensor, batch: WindowBatch, z: Tensor) -> CrossKV:
        """Eq. 4 with two roles, for z [N, K, T]. It is linear in z, so a gradient passes."""
        roles = torch.stack([1 - z, z], dim=-1) * self.shape.has_pivot
        if self.shape.variant == "latent":  # its roles may swap, which must not touch the instruction
            roles = roles * (batch.sentences >= 0)[:, None, :, None]
        return self.network.cross_kv(states, batch.real, self.role_table, roles)

    @torch.no_grad()
    def swap_roles(self) -> None:
        """Call the pivot's complement the pivot. C, and so every question, stays the same."""
        self.role_table.copy_(self.role_table.flip(0))
        for head in [self.predictor.token, *([self.auxiliary.token] if self.auxiliary else [])]:
            head.weight.neg_()
            head.bias.neg_()
