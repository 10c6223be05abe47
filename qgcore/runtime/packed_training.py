"""The layers of a BERT-style encoder, for training on a CPU.

The rows lie end to end, so no work goes into padding, and each row's attention fits the cache.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from qgcore.runtime.devices import Hardware
from qgcore.runtime.dropout import dropout
from qgcore.runtime.fast_encoder import family_of, pass_mask_as_given

_ROUND_TOKENS = 64  # oneDNN compiles a kernel for each new shape, which costs as much as running it


def use_packed_rows(network: Any, hardware: Hardware) -> None:
    """The transformers model keeps its modules and their weights, and then needs an `attention_mask`."""
    name, _ = family_of(network)
    getattr(network.base_model, name).forward = partial(_layers, network, hardware)
    pass_mask_as_given(network)


def _layers(network: Any, hardware: Hardware, hidden_states: Tensor, attention_mask: Tensor, **_: Any) -> Any:
    (name, parts), config, real = family_of(network), network.config, attention_mask.bool()
    lengths = real.sum(1).tolist()
    tokens, filler = sum(lengths), -sum(lengths) % _ROUND_TOKENS
    drop_attention, drop_attended, drop_output = (
        partial(dropout, p=rate, training=network.training) for rate in _dropout_rates(config)
    )

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Of one row; each is [tokens, width]."""
        query, key, value = (
            x.unflatten(1, (config.num_attention_heads, -1)).transpose(0, 1) for x in (query, key, value)
        )
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        return (drop_attention(scores.softmax(-1)) @ value).transpose(0, 1).flatten(1)

    x = F.pad(hidden_states[real].to(hardware.dtype), (0, 0, 0, filler))  # the filler is a row of its own
    with hardware.autocast():
        for layer in getattr(network.base_model, name).layer:
            *qkv, out, attention_norm, up, activation, down, output_norm = parts(layer)
            attended = torch.cat(list(map(attend, *(one(x).split([*lengths, filler]) for one in qkv))))
            x = attention_norm(drop_attended(out(attended)) + x)
            x = output_norm(drop_output(down(activation(up(x)))) + x)
    states = torch.zeros_like(hidden_states).index_put((real,), x[:tokens].to(hidden_states.dtype))
    return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)


def _dropout_rates(config: Any) -> tuple[float, float, float]:
    """Of the attention's weights, of its output, and of the layer's."""
    if config.model_type == "distilbert":
        return config.attention_dropout, 0.0, config.dropout
    return config.attention_probs_dropout_prob, config.hidden_dropout_prob, config.hidden_dropout_prob
