"""Faster training of transformers' BERT-style encoders on a CPU.

A batch's sequences are packed end to end, so no work goes into padding and each sequence's attention fits the cache.
The model then needs an `attention_mask`. The attention weights get no dropout, which would cost as much as attention.
"""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions as EncoderOutput

from qgcore.runtime.devices import Hardware
from qgcore.runtime.inference_encoder import PLAIN_MODELS
from qgcore.runtime.int8 import TrainedLinear
from qgcore.runtime.kernels.attention import attend_packed
from qgcore.runtime.training import dropout

_ATTENTION_NAME = "pivotqa_packed"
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


def tune_for_training(network: Any, hardware: Hardware) -> None:
    """Move a model to the hardware in float32. On a CPU, it then spends no work on padding where its type allows."""
    if network.config.model_type in PLAIN_MODELS and hardware.device.type == "cpu":
        use_packed_training(network, hardware)
    network.to(hardware.device).train()


def use_packed_training(network: Any, hardware: Hardware) -> None:
    """Make a model train on packed sequences. It keeps its modules and their weights."""
    getattr(network.base_model, _stack_name(network)).forward = partial(_run_packed, network, hardware)
    _pass_mask_unchanged(network)


def _run_packed(network: Any, hardware: Hardware, hidden_states: Tensor, attention_mask: Tensor, **_: Any) -> Any:
    drop = partial(dropout, training=network.training)
    attention_rate, output_rate = _dropout_rates(network.config)
    heads = network.config.num_attention_heads
    mask = attention_mask.bool()
    lengths = mask.sum(1).tolist()
    tokens = sum(lengths)
    filler = -tokens % _TOKEN_MULTIPLE  # these extra tokens attend only to each other
    project = partial(_project, hardware)
    x = F.pad(hidden_states[mask].to(hardware.dtype), (0, 0, 0, filler))
    with hardware.autocast():
        for layer in _layer_parts(network):
            attended = attend_packed([*lengths, filler], heads, _project(hardware.for_kernels(), x, *layer.qkv))
            x = layer.attention_norm(drop(project(attended, layer.out), attention_rate) + x)
            hidden = layer.activation(project(x, layer.up))
            x = layer.output_norm(drop(project(hidden, layer.down), output_rate) + x)
    states = torch.zeros_like(hidden_states).index_put((mask,), x[:tokens].to(hidden_states.dtype))
    return EncoderOutput(last_hidden_state=states)


def _project(hardware: Hardware, x: Tensor, *layers: Any) -> Tensor:
    """Apply linear layers to one input, and join their outputs. Plain layers share one product."""
    if not all(isinstance(layer, nn.Linear) for layer in layers):
        return _join([layer(x) for layer in layers], dim=1)
    weight = _join([layer.weight for layer in layers])
    bias = _join([layer.bias for layer in layers])
    if hardware.int8 and torch.is_grad_enabled():
        return TrainedLinear.apply(x, weight, bias, hardware.dtype)
    return F.linear(x, weight, bias)


def _join(tensors: list[Tensor], dim: int = 0) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)


def _dropout_rates(config: Any) -> tuple[float, float]:
    """Return the dropout rates of the attention's output and of the layer's output."""
    if config.model_type == "distilbert":
        return 0.0, config.dropout
    return config.hidden_dropout_prob, config.hidden_dropout_prob
