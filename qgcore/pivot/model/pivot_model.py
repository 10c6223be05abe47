"""The answer-pivot model: an encoder gives H, a predictor picks the pivot, and the decoder reads C = H + Z.

Z (Eq. 4) is each token's row of the role table D. The paper has two roles, inside and outside the pivot. A T5 decoder
sees no positions in the paragraph, so it cannot tell which tokens lie next to the pivot. The span variants therefore
add roles for the signed distance within the pivot's sentence.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.backbones import Backbone
from qgcore.pivot.model.batches import WindowBatch, join_chunks, split_into_chunks
from qgcore.pivot.model.kv_cache import CrossKV
from qgcore.pivot.model.layers import Linear
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.predictor import AuxiliaryPredictor, PivotPredictor
from qgcore.pivot.settings import ModelShape
from qgcore.runtime.devices import Hardware

OUTSIDE = 0
INSIDE = 1
_PAPER_ROLES = 2

# A CPU that already rounds, to int8 or bfloat16, also drops a beam whose log-probability is this far below the best.
_BEAM_MARGIN = 2.0


def role_count(distance_edges: tuple[int, ...]) -> int:
    """Count the paper's roles, and one for each bucket of distances on either side of the pivot."""
    return _PAPER_ROLES + 2 * (len(distance_edges) + 1)


def assign_roles(spans: Tensor, sentences: Tensor, distance_edges: tuple[int, ...]) -> Tensor:
    """Give each token its role towards each pivot, [N, K, T], from `spans` [N, K, 2] and `sentences` [N, T]."""
    first = spans[..., :1]
    last = spans[..., 1:]
    positions = torch.arange(sentences.shape[1], device=spans.device)
    distance = torch.maximum(first - positions, positions - last)
    bucket = torch.bucketize(distance, torch.tensor(distance_edges).to(spans.device, non_blocking=True))
    distance_role = _PAPER_ROLES + torch.where(positions > last, bucket + len(distance_edges) + 1, bucket)
    sentences = sentences[:, None, :].expand(-1, spans.shape[1], -1)
    in_sentence = (sentences >= sentences.gather(2, first)) & (sentences <= sentences.gather(2, last))
    return torch.where(distance <= 0, INSIDE, torch.where(in_sentence, distance_role, OUTSIDE))


class PivotModel(nn.Module):
    """A backbone with its low-rank updates, the pivot predictor and the role table."""

    def __init__(self, backbone: Backbone, shape: ModelShape) -> None:
        super().__init__()
        config = backbone.config
        self.shape = shape
        self.tokenizer = backbone.tokenizer
        self.network = Network(config)
        self.network.set_backbone_weights(backbone.weights)
        if shape.rank:
            self.network.add_lora(shape.rank, shape.encoder_layers)
        self.predictor = PivotPredictor(config.width, shape)
        roles = role_count(shape.distance_edges) if shape.scores_spans else _PAPER_ROLES
        role_table = 0.02 * torch.randn(roles, config.width)
        role_table[OUTSIDE] = 0  # so that training starts from what the backbone knows
        self.role_table = nn.Parameter(role_table)
        self.auxiliary = AuxiliaryPredictor(config.width) if shape.induces_pivot else None
        self.common_pieces: Tensor = nn.Buffer(torch.arange(min(shape.common_pieces, config.vocabulary)))
        self.beam_margin: float | None = None

    @property
    def device(self) -> torch.device:
        return self.role_table.device

    def trainable_weights(self) -> dict[str, nn.Parameter]:
        """Return the weights that training changes, by name."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def stored_tensors(self) -> dict[str, Tensor]:
        """Return what a model's file holds: everything that a pretrained backbone does not."""
        return {**self.trainable_weights(), "common_pieces": self.common_pieces}

    def place(self, hardware: Hardware, *, merge: bool) -> Self:
        """Move to the device, with the large matrices in its precision. A merged model can no longer be trained."""
        is_rounded = hardware.int8 or hardware.dtype != torch.float32
        self.beam_margin = _BEAM_MARGIN if is_rounded and hardware.device.type == "cpu" else None
        if merge:
            hardware = hardware.for_kernels()
            self.requires_grad_(False)
            self.network.fuse_for_inference(hardware)
        elif hardware.int8:
            self.network.quantize_backbone(hardware)
        for module in self.network.modules():
            if isinstance(module, Linear):
                module.set_precision(hardware.dtype)
        return self.to(hardware.device)

    def use_whole_vocabulary(self) -> None:
        """Let questions use every piece of the vocabulary, in place of the shortlist."""
        self.common_pieces = torch.arange(self.network.config.vocabulary, device=self.device)

    def encode(self, batch: WindowBatch) -> Tensor:
        """Compute the encoder's states H, [N, T, width]."""
        chunks = split_into_chunks(batch.attention_mask)
        parts = [self.network.encode(batch.tokens[chunk], batch.attention_mask[chunk]) for chunk in chunks]
        return join_chunks(parts, chunks, batch.attention_mask)

    def cross_kv(self, states: Tensor, batch: WindowBatch, spans: Tensor) -> CrossKV:
        """Prepare what the decoder reads (Eq. 4) for pivots that are spans, [N, K, 2]."""
        roles = assign_roles(spans, batch.sentences, self.shape.distance_edges)
        if not self.shape.scores_spans:
            return self.cross_kv_of_mask(states, batch, (roles == INSIDE).float())
        one_hot = F.one_hot(roles, len(self.role_table))
        return self.network.cross_kv(states, batch.attention_mask, self.role_table, one_hot)

    def cross_kv_of_mask(self, states: Tensor, batch: WindowBatch, z: Tensor) -> CrossKV:
        """Prepare what the decoder reads for the paper's pivots z, [N, K, T]. It is linear in z, so gradients pass."""
        roles = torch.stack([1 - z, z], dim=-1)
        if not self.shape.has_pivot:
            roles = roles * 0
        if self.shape.variant == "latent":  # its roles may swap, which must not touch the instruction
            roles = roles * batch.in_paragraph[:, None, :, None]
        return self.network.cross_kv(states, batch.attention_mask, self.role_table, roles)

    @torch.no_grad()
    def swap_roles(self) -> None:
        """Call the pivot's complement the pivot. C, and so every question, stays the same."""
        self.role_table.copy_(self.role_table.flip(0))
        for predictor in (self.predictor, self.auxiliary):
            if predictor is not None:
                predictor.token.weight.neg_()
                predictor.token.bias.neg_()
