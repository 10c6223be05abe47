"""The layers of a BERT-style encoder, for inference: one product for queries, keys and values.

On a CPU the rows lie end to end, so no work goes into padding. On a GPU they stay padded, so the host need not wait.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear

_NAME = "pivotqa_inference"
# Where each family keeps a layer's parts, in the order in which they run.
_BERT = attrgetter(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = attrgetter(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm"),
    *("ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
)


def use_fast_layers(network: Any, hardware: Hardware) -> None:
    """Replace those of a transformers model, which then needs an `attention_mask`, and cannot be trained or moved."""
    name, parts = family_of(network)
    layers = [_Layer(parts(layer), hardware) for layer in getattr(network.base_model, name).layer]
    setattr(network.base_model, name, _Layers(layers, network.config.num_attention_heads))
    pass_mask_as_given(network)


def family_of(network: Any) -> tuple[str, Callable[[nn.Module], tuple[Any, ...]]]:
    """The name of the module that holds its layers, and what finds a layer's parts."""
    return ("transformer", _DISTILBERT) if network.config.model_type == "distilbert" else ("encoder", _BERT)


def pass_mask_as_given(network: Any) -> None:
    """transformers' own mask asks the device whether anything is padded."""
    AttentionInterface.register(_NAME, sdpa_attention_forward)
    AttentionMaskInterface.register(_NAME, lambda attention_mask, **_: attention_mask)
    network.set_attn_implementation(_NAME)


class _Layer(nn.Module):
    def __init__(self, parts: tuple[Any, ...], hardware: Hardware) -> None:
        super().__init__()
        *qkv, out, self.attention_norm, up, activation, down, self.output_norm = parts
        self.qkv = fast_linear(torch.cat([one.weight for one in qkv]), torch.cat([one.bias for one in qkv]), hardware)
        self.out, self.down = (fast_linear(one.weight, one.bias, hardware) for one in (out, down))
        fused = isinstance(activation, GELUActivation)
        self.up = fast_linear(up.weight, up.bias, hardware, "exact_gelu" if fused else "none")
        self.activation = nn.Identity() if fused else activation

    def forward(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        x = self.attention_norm(self.out(attend(self.qkv(x))).add_(x))
        return self.output_norm(self.down(self.activation(self.up(x))).add_(x))


class _Layers(nn.Module):
    def __init__(self, layers: list[_Layer], heads: int) -> None:
        super().__init__()
        self.layers, self._heads = nn.ModuleList(layers), heads

    def forward(self, hidden_states: Tensor, attention_mask: Tensor, **_: Any) -> Any:
        real = attention_mask.bool()  # [rows, tokens]
        if hidden_states.is_cpu:
            packed = self._run(hidden_states[real], partial(_attend_packed, real.sum(1).tolist(), self._heads))
            states = torch.zeros_like(hidden_states).index_put_((real,), packed)
        else:
            states = self._run(hidden_states, partial(_attend_padded, real[:, None, None], self._heads))
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)

    def _run(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        for layer in self.layers:
            x = layer(x, attend)
        return x


def _attend_packed(lengths: list[int], heads: int, qkv: Tensor) -> Tensor:
    """From [all rows' tokens, 3 × width] to [all rows' tokens, width]."""
    rows = []
    for row in qkv.unflatten(1, (3, heads, -1)).split(lengths):
        query, key, value = row.permute(1, 2, 0, 3)  # each [heads, tokens, head width]
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        rows.append((scores.softmax(-1) @ value).transpose(0, 1))
    return torch.cat(rows).flatten(1)


def _attend_padded(real: Tensor, heads: int, qkv: Tensor) -> Tensor:
    """From [rows, tokens, 3 × width] to [rows, tokens, width]."""
    query, key, value = qkv.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    return F.scaled_dot_product_attention(query, key, value, real).transpose(1, 2).flatten(2)
