"""Faster layers for transformers' BERT-style encoders, in inference and in training.

On a CPU a batch's sequences are packed end to end, so no work goes into padding and each sequence's attention fits the
cache. On a GPU they stay padded, so the host need not wait for their lengths. Either way, the model then needs an
`attention_mask`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions as EncoderOutput

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.training import dropout

_ATTENTION_NAME = "pivotqa_inference"
_TOKEN_MULTIPLE = 64  # oneDNN compiles a kernel for each new shape, which costs as much as running it


class _LayerParts(NamedTuple):
    """The modules of one of transformers' layers, in the order in which they run."""

    qkv: tuple[Any, Any, Any]
    out: Any
    attention_norm: nn.Module
    up: Any
    activation: nn.Module
    down: Any
    output_norm: nn.Module


def _stack_name(network: Any) -> str:
    """Return the name of the module that holds the model's layers."""
    return "transformer" if network.config.model_type == "distilbert" else "encoder"


def _layer_parts(network: Any) -> list[_LayerParts]:
    parts_of = _distilbert_parts if network.config.model_type == "distilbert" else _bert_parts
    return [parts_of(layer) for layer in getattr(network.base_model, _stack_name(network)).layer]


def _bert_parts(layer: Any) -> _LayerParts:
    attention = layer.attention
    return _LayerParts(
        qkv=(attention.self.query, attention.self.key, attention.self.value),
        out=attention.output.dense,
        attention_norm=attention.output.LayerNorm,
        up=layer.intermediate.dense,
        activation=layer.intermediate.intermediate_act_fn,
        down=layer.output.dense,
        output_norm=layer.output.LayerNorm,
    )


def _distilbert_parts(layer: Any) -> _LayerParts:
    attention = layer.attention
    return _LayerParts(
        qkv=(attention.q_lin, attention.k_lin, attention.v_lin),
        out=attention.out_lin,
        attention_norm=layer.sa_layer_norm,
        up=layer.ffn.lin1,
        activation=layer.ffn.activation,
        down=layer.ffn.lin2,
        output_norm=layer.output_layer_norm,
    )


def _pass_mask_unchanged(network: Any) -> None:
    """Stop transformers from building its own mask, for which it asks the device whether anything is padded."""
    AttentionInterface.register(_ATTENTION_NAME, sdpa_attention_forward)
    AttentionMaskInterface.register(_ATTENTION_NAME, lambda attention_mask, **_: attention_mask)
    network.set_attn_implementation(_ATTENTION_NAME)


def use_inference_layers(network: Any, hardware: Hardware) -> None:
    """Replace a model's layers with ones that run in the hardware's precision, and cannot be trained or moved."""
    layers = [_InferenceLayer(parts, hardware) for parts in _layer_parts(network)]
    setattr(network.base_model, _stack_name(network), _InferenceStack(layers, network.config.num_attention_heads))
    _pass_mask_unchanged(network)


class _InferenceLayer(nn.Module):
    """A layer with one product for queries, keys and values, and with GELU fused into its product."""

    def __init__(self, parts: _LayerParts, hardware: Hardware) -> None:
        super().__init__()
        qkv_weight = torch.cat([projection.weight for projection in parts.qkv])
        qkv_bias = torch.cat([projection.bias for projection in parts.qkv])
        is_gelu = isinstance(parts.activation, GELUActivation)
        self.qkv = fast_linear(qkv_weight, qkv_bias, hardware)
        self.out = fast_linear(parts.out.weight, parts.out.bias, hardware)
        self.attention_norm = parts.attention_norm
        self.up = fast_linear(parts.up.weight, parts.up.bias, hardware, "exact_gelu" if is_gelu else "none")
        self.activation = nn.Identity() if is_gelu else parts.activation
        self.down = fast_linear(parts.down.weight, parts.down.bias, hardware)
        self.output_norm = parts.output_norm

    def forward(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        x = self.attention_norm(self.out(attend(self.qkv(x))).add_(x))
        return self.output_norm(self.down(self.activation(self.up(x))).add_(x))


class _InferenceStack(nn.Module):
    def __init__(self, layers: list[_InferenceLayer], heads: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self._heads = heads

    def forward(self, hidden_states: Tensor, attention_mask: Tensor, **_: Any) -> Any:
        mask = attention_mask.bool()  # [sequences, tokens]
        if hidden_states.is_cpu:
            lengths = mask.sum(1).tolist()
            packed = self._run(hidden_states[mask], partial(_attend_packed, lengths, self._heads))
            states = torch.zeros_like(hidden_states).index_put_((mask,), packed)
        else:
            states = self._run(hidden_states, partial(_attend_padded, mask[:, None, None], self._heads))
        return EncoderOutput(last_hidden_state=states)

    def _run(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        for layer in self.layers:
            x = layer(x, attend)
        return x


def _attend_packed(lengths: list[int], heads: int, qkv: Tensor) -> Tensor:
    """Compute self-attention within each packed sequence, from [all tokens, 3 × width] to [all tokens, width]."""
    outputs = []
    for sequence in qkv.unflatten(1, (3, heads, -1)).split(lengths):
        query, key, value = sequence.permute(1, 2, 0, 3)  # each [heads, tokens, head width]
        outputs.append((_attention_weights(query, key) @ value).transpose(0, 1))
    return torch.cat(outputs).flatten(1)


def _attend_padded(mask: Tensor, heads: int, qkv: Tensor) -> Tensor:
    """Compute self-attention, from [sequences, tokens, 3 × width] to [sequences, tokens, width]."""
    query, key, value = qkv.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


def _attention_weights(query: Tensor, key: Tensor) -> Tensor:
    return ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(-1)


def use_packed_training(network: Any, hardware: Hardware) -> None:
    """Make a model train on packed sequences. It keeps its modules and their weights."""
    getattr(network.base_model, _stack_name(network)).forward = partial(_run_packed, network, hardware)
    _pass_mask_unchanged(network)


def _run_packed(network: Any, hardware: Hardware, hidden_states: Tensor, attention_mask: Tensor, **_: Any) -> Any:
    drop = partial(dropout, training=network.training)
    weights_rate, attention_rate, output_rate = _dropout_rates(network.config)
    heads = network.config.num_attention_heads

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Compute self-attention for one sequence. Each argument is [tokens, width]."""
        query, key, value = (x.unflatten(1, (heads, -1)).transpose(0, 1) for x in (query, key, value))
        return (drop(_attention_weights(query, key), weights_rate) @ value).transpose(0, 1).flatten(1)

    mask = attention_mask.bool()
    lengths = mask.sum(1).tolist()
    tokens = sum(lengths)
    filler = -tokens % _TOKEN_MULTIPLE  # these extra tokens attend only to each other
    x = F.pad(hidden_states[mask].to(hardware.dtype), (0, 0, 0, filler))
    with hardware.autocast():
        for layer in _layer_parts(network):
            queries, keys, values = (projection(x).split([*lengths, filler]) for projection in layer.qkv)
            attended = torch.cat(list(map(attend, queries, keys, values)))
            x = layer.attention_norm(drop(layer.out(attended), attention_rate) + x)
            x = layer.output_norm(drop(layer.down(layer.activation(layer.up(x))), output_rate) + x)
    states = torch.zeros_like(hidden_states).index_put((mask,), x[:tokens].to(hidden_states.dtype))
    return EncoderOutput(last_hidden_state=states)


def _dropout_rates(config: Any) -> tuple[float, float, float]:
    """Return the dropout rates of the attention weights, of the attention's output, and of the layer's output."""
    if config.model_type == "distilbert":
        return config.attention_dropout, 0.0, config.dropout
    return config.attention_probs_dropout_prob, config.hidden_dropout_prob, config.hidden_dropout_prob
