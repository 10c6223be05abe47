"""The encoder-decoder under the pivot model. batches.py names the shapes."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.pivot.model.attention import CrossAttention, SelfAttention
from qgcore.pivot.model.batches import Grid, QuestionBatch, split_into_chunks
from qgcore.pivot.model.kv_cache import CrossKV, KVCache, RowKV
from qgcore.pivot.model.layers import (
    FeedForward,
    FusedFeedForward,
    Linear,
    PositionBias,
    RMSNorm,
    TransformerConfig,
    Weights,
    placeholder,
    sinusoids,
)
from qgcore.runtime import lora
from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.training import dropout

Layer = TypeVar("Layer", bound=nn.Module)


class EncoderLayer(nn.Module):
    """The blocks of an encoder layer. `Network` runs them."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.feed_forward: nn.Module = FeedForward(config)


class DecoderLayer(EncoderLayer):
    """The blocks of a decoder layer, which adds cross-attention."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.cross = CrossAttention(config)


def _module_list(layers: Iterable[Layer]) -> Sequence[Layer]:
    """Make an `nn.ModuleList` whose items keep their type for the type checker."""
    return cast(Sequence[Layer], nn.ModuleList(layers))


class Network(nn.Module):
    """A T5, or the paper's Transformer. Its weights are placeholders until `set_backbone_weights` fills them."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = placeholder(config.vocabulary, config.width)
        self.encoder = _module_list(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.decoder = _module_list(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.encoder_bias = PositionBias(config, causal=False)
        self.decoder_bias = PositionBias(config, causal=True)
        self.encoder_norm = RMSNorm(config)
        self.decoder_norm = RMSNorm(config)
        self.output = Linear(config.width, config.vocabulary)
        self.output_bias = placeholder(config.vocabulary) if config.from_scratch else None
        self.int8 = False

    @property
    def dtype(self) -> torch.dtype:
        return self.output.dtype

    @property
    def kv_dtype(self) -> torch.dtype:
        """The precision of stored keys and values. Unlike T5's residual stream, they fit float16."""
        is_rounded = self.int8 or self.dtype != torch.float32
        return torch.float16 if is_rounded and self.embedding.is_cpu and not torch.is_grad_enabled() else self.dtype

    @property
    def hardware(self) -> Hardware:
        """The device and precision of everything but the int8 layers."""
        return Hardware(self.embedding.device, self.dtype)

    def set_backbone_weights(self, weights: Weights) -> None:
        """Take over the backbone's tensors without copying them. They stay frozen, unless they train from scratch."""
        whole = {name: weight for name, weight in weights.items() if isinstance(weight, Tensor)}
        self.load_state_dict(whole, strict=False, assign=True)
        for name, blocks in weights.items():
            if isinstance(blocks, tuple):
                cast(Linear, self.get_submodule(name.removesuffix(".weight"))).defer_weight(blocks)
        if self.config.from_scratch:
            self.output.weight = self.embedding
            self.requires_grad_()
            for bias in (self.encoder_bias, self.decoder_bias):  # all zeros: they only hide later tokens
                bias.requires_grad_(False)

    def add_lora(self, rank: int, encoder_layers: int) -> None:
        """Add a low-rank update to each matrix of the decoder, and of so many of the encoder's top layers."""
        first_adapted = max(0, len(self.encoder) - encoder_layers)
        for layer in [*self.encoder[first_adapted:], *self.decoder]:
            lora.add_lora(layer, rank, Linear)

    def fuse_for_inference(self, hardware: Hardware) -> None:
        """Fold the low-rank updates into the layers' matrices, and lay those out for the hardware."""
        self.int8 = hardware.int8
        for layer in [*self.encoder, *self.decoder]:
            self._fuse_layer(layer, hardware)

    def quantize_backbone(self, hardware: Hardware) -> None:
        """Multiply by the frozen matrices in int8 while the low-rank updates train, which is then much quicker."""
        for layer in [*self.encoder, *self.decoder]:
            adapted = [module for module in layer.modules() if isinstance(module, lora.LoraLinear)]
            for module in adapted:
                module.hardware = hardware
            if not adapted:  # it lies below all that trains, so no gradient passes through it
                self._fuse_layer(layer, hardware)

    def _fuse_layer(self, layer: EncoderLayer, hardware: Hardware) -> None:
        hardware = hardware.for_kernels()
        lora.merge_lora(layer)
        layer.feed_forward = FusedFeedForward(cast(FeedForward, layer.feed_forward), self.config, hardware)
        for block in layer.children():
            for name, child in block.named_children():
                if isinstance(child, Linear):
                    setattr(block, name, fast_linear(child.weight, None, hardware))

    def encode(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        """Compute the encoder's states H (Eq. 1-2), [N, T, width]."""
        x = self._embed(tokens, torch.arange(tokens.shape[1], device=tokens.device))
        return self._encode_packed(x, attention_mask) if x.is_cpu else self._encode_padded(x, attention_mask)

    def _encode_packed(self, x: Tensor, attention_mask: Tensor) -> Tensor:
        lengths = attention_mask.sum(1).tolist()
        bias = self.encoder_bias.by_offset(x.shape[1]).contiguous()
        packed = self._run_encoder(x[attention_mask], lambda attention, x: attention.packed(x, lengths, bias))
        return torch.zeros_like(x).index_put_((attention_mask,), packed)

    def _encode_padded(self, x: Tensor, attention_mask: Tensor) -> Tensor:
        """Encode as suits a GPU, whose host would have to wait for the lengths."""
        bias = self.encoder_bias(x.shape[1]).to(self.dtype) + self._padding_bias(attention_mask)
        return self._run_encoder(x, lambda attention, x: attention(x, bias))

    def _run_encoder(self, x: Tensor, attend: Callable[[SelfAttention, Tensor], Tensor]) -> Tensor:
        for layer in self.encoder:
            x = x + self._dropout(attend(layer.attention, x))
            x = x + layer.feed_forward(x)
        return self.encoder_norm(x)

    def cross_kv(self, states: Tensor, attention_mask: Tensor, role_table: Tensor, roles: Tensor) -> CrossKV:
        """Project H and the role table for every decoder layer. `roles` is [N, K, T, R]."""
        chunks = split_into_chunks(attention_mask)
        shape = (*attention_mask.shape, self.config.attention_width)
        count = 2 * len(self.decoder)
        if torch.is_grad_enabled():
            memory = [states.new_zeros(shape, dtype=self.kv_dtype) for _ in range(count)]
        else:  # one large block goes back to the system whole, where many smaller ones would leave holes in the heap
            memory = list(states.new_zeros(count, *shape, dtype=self.kv_dtype))
        layers = [
            layer.cross.project(states, chunks, role_table, memory[2 * index : 2 * index + 2])
            for index, layer in enumerate(self.decoder)
        ]
        return CrossKV(layers, roles.to(self.dtype), self._padding_bias(attention_mask))

    def decode(self, questions: QuestionBatch, cross_kv: CrossKV) -> Tensor:
        """Compute the decoder's state S (Eq. 5-6) at each token of given questions, [rows, width]."""
        grid = questions.grid
        length = grid.shape[2]
        bias = self.decoder_bias(length).to(self.dtype)[None]
        x = self._embed(questions.inputs, grid.indices % length)
        for index, layer in enumerate(self.decoder):
            x = x + self._dropout(layer.attention(x, bias, grid))
            x = x + self._dropout(layer.cross(x, grid, cross_kv, index))
            x = x + layer.feed_forward(x)
        return self.decoder_norm(x)

    def step(self, tokens: Tensor, position: Tensor, cache: KVCache, grid: Grid, cross_kv: CrossKV | RowKV) -> Tensor:
        """Read one more token a row, at `position` [1], and return the output layer's input, [rows, width]."""
        x = self._embed(tokens, position)
        for index, layer in enumerate(self.decoder):
            x += layer.attention.step(x, cache, index)
            x += layer.cross(x, grid, cross_kv, index)
            x += layer.feed_forward(x)
        return self.scale_output(self.decoder_norm(x))

    def logits(self, states: Tensor, pieces: Tensor) -> Tensor:
        """Compute the logits of Eq. 7 in training, over some sorted pieces of the vocabulary, [rows, pieces]."""
        weight: Tensor = self.output.weight
        is_subset = len(pieces) < len(weight)
        if is_subset:
            weight = weight.index_select(0, pieces)
        logits = F.linear(self.scale_output(states), weight.to(self.dtype)).float()
        if self.output_bias is None:
            return logits
        return logits + (self.output_bias[pieces] if is_subset else self.output_bias)

    def scale_output(self, states: Tensor) -> Tensor:
        """Scale and cast the decoder's states for the output layer."""
        return (states * self.config.output_scale).to(self.dtype)

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = F.embedding(tokens, self.embedding)
        if not self.config.from_scratch:
            return x
        return self._dropout(x * self.config.width**0.5 + sinusoids(positions, self.config.width))

    def _dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout) if self.training and self.config.dropout else x

    def _padding_bias(self, attention_mask: Tensor) -> Tensor:
        return torch.where(attention_mask, 0.0, -math.inf).to(self.dtype)[:, None, None, :]
