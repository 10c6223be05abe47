"""BERT and its relatives for inference, built straight from their stored tensors.

It needs no transformers, whose import takes longer than a small job. On a CPU a batch's sequences are packed end to
end, so no work goes into padding and each sequence's attention fits the cache. On a GPU they stay padded, so the host
need not wait for their lengths.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.kernels.attention import attend_packed

Adapter = Mapping[str, Tensor]  # the factors `up` and `down` of low-rank updates, under the names of BERT's layers

# Their attention is a plain softmax of dot products. Others, such as DeBERTa, need transformers' layers.
PLAIN_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")

_ACTIVATIONS = {"gelu": "exact_gelu", "gelu_new": "gelu", "gelu_pytorch_tanh": "gelu", "relu": "relu", "silu": "silu"}
_DEFAULT_SETTINGS = {"layer_norm_eps": 1e-12, "type_vocab_size": 2, "pad_token_id": 1, "id2label": {}}
# DistilBERT's names for its settings and modules, and the oldest checkpoints' for a norm's tensors, as BERT has them.
_DISTILBERT_SETTINGS = {
    "dim": "hidden_size",
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
_OTHER_NAMES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}


class Output(NamedTuple):
    """A batch's results, under the names that transformers gives them."""

    last_hidden_state: Tensor  # [sequences, tokens, width]
    logits: Tensor  # the head's, [sequences, tokens, labels]; the states again if there is no head

    @property
    def start_logits(self) -> Tensor:
        return self.logits.select(2, 0)

    @property
    def end_logits(self) -> Tensor:
        return self.logits.select(2, 1)


def read_config(stored: Mapping[str, Any]) -> SimpleNamespace | None:
    """Give a config.json's settings BERT's names, or return None for a model that `InferenceEncoder` cannot run."""
    settings = {_DISTILBERT_SETTINGS.get(name, name): value for name, value in stored.items()}
    is_plain = (
        settings.get("model_type") in PLAIN_MODELS
        and settings.get("hidden_act") in _ACTIVATIONS
        and settings.get("position_embedding_type", "absolute") == "absolute"
        and not settings.get("is_decoder")
    )
    return SimpleNamespace(**_DEFAULT_SETTINGS | settings) if is_plain else None


def first_position(config: Any) -> int:
    """Return the row of the position embeddings that the first token takes. RoBERTa's follows its padding's."""
    return config.pad_token_id + 1 if config.model_type.endswith("roberta") else 0


def with_berts_names(stored: Mapping[str, Tensor], model_type: str) -> dict[str, Tensor]:
    """Name a checkpoint's tensors as BERT's are, without the prefix that a model with a head gives them."""
    prefix = model_type.removeprefix("xlm-") + "."
    renamed = {}
    for name, tensor in stored.items():
        for other, usual in _OTHER_NAMES.items():
            name = name.replace(other, usual)
        renamed[name.removeprefix(prefix)] = tensor
    return renamed


class InferenceEncoder(nn.Module):
    """An encoder with an optional linear head, in the hardware's precision. It cannot be trained or moved.

    Args:
        config: The settings, from `read_config`.
        weights: The tensors, from `with_berts_names`. A missing one is a KeyError.
        head: The name of the head's module, such as "qa_outputs".
        hardware: Where it runs.
        adapter: Updates to add to the layers' matrices.
    """

    def __init__(
        self,
        config: Any,
        weights: Mapping[str, Tensor],
        head: str | None,
        hardware: Hardware,
        adapter: Adapter | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self.device = hardware.device
        hardware = hardware.for_kernels()
        modules = _Modules(weights, adapter or {}, config, hardware)
        self._dtype = hardware.dtype
        # On a CPU it stays mapped from its file, so only the rows that are used are read.
        self._words = nn.Embedding.from_pretrained(weights["embeddings.word_embeddings.weight"].to(self.device))
        self._positions = modules.tensor("embeddings.position_embeddings.weight")[first_position(config) :]
        has_types = config.model_type != "distilbert"
        self._types = modules.tensor("embeddings.token_type_embeddings.weight") if has_types else None
        self._norm = modules.norm("embeddings.LayerNorm")
        is_narrow = self._words.embedding_dim != config.hidden_size  # as ELECTRA's may be
        self._project = modules.plain_linear("embeddings_project") if is_narrow else None
        self._layers = [_Layer(modules, f"encoder.layer.{index}") for index in range(config.num_hidden_layers)]
        self._head = modules.plain_linear(head) if head else None

    def get_input_embeddings(self) -> nn.Embedding:
        return self._words

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Output:
        """Read a batch that is padded on the right. Each argument is [sequences, tokens]."""
        x = self._words(input_ids).to(self._dtype)
        if self._types is not None:
            x += self._types.select(0, 0) if token_type_ids is None else F.embedding(token_type_ids, self._types)
        x = self._norm(x + self._positions.narrow(0, 0, input_ids.shape[1]))
        if self._project:
            x = self._project(x)

        mask = attention_mask.bool()
        heads = self.config.num_attention_heads
        if x.is_cpu:
            packed = self._run_layers(x[mask], partial(attend_packed, mask.sum(1).tolist(), heads))
            states = torch.zeros_like(x).index_put_((mask,), packed)
        else:
            states = self._run_layers(x, partial(attend_padded, mask[:, None, None], heads))
        return Output(states, self._head(states) if self._head else states)

    def _run_layers(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        for layer in self._layers:
            x = layer(x, attend)
        return x


class _Modules(NamedTuple):
    """A builder of modules from a checkpoint's tensors."""

    weights: Mapping[str, Tensor]
    adapter: Adapter
    config: Any
    hardware: Hardware

    def tensor(self, name: str) -> Tensor:
        return self.weights[name].to(self.hardware.device, self.hardware.dtype)

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight = self.tensor(f"{name}.weight")
        bias = self.tensor(f"{name}.bias")
        epsilon = self.config.layer_norm_eps
        return partial(F.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=epsilon)

    def plain_linear(self, name: str) -> Callable[[Tensor], Tensor]:
        """Build a linear layer that is too small, or too sensitive, for int8."""
        return partial(F.linear, weight=self.tensor(f"{name}.weight"), bias=self.tensor(f"{name}.bias"))

    def linear(self, *names: str, activation: str = "none") -> nn.Module:
        """Build one fast product for the named linear layers, which share their input."""
        blocks = [self._matrix(name) for name in names]
        weight = torch.cat(blocks) if len(blocks) > 1 else blocks[0]
        bias = torch.cat([self.weights[f"{name}.bias"] for name in names])
        return fast_linear(weight, bias, self.hardware, activation)

    def _matrix(self, name: str) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        if f"{name}.up" not in self.adapter:
            return weight
        return weight.float().addmm(self.adapter[f"{name}.up"].float(), self.adapter[f"{name}.down"].float())


class _Layer:
    """A layer with one product for queries, keys and values, and with the activation fused into its product."""

    def __init__(self, modules: _Modules, name: str) -> None:
        self._qkv = modules.linear(*(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        self._out = modules.linear(f"{name}.attention.output.dense")
        self._attention_norm = modules.norm(f"{name}.attention.output.LayerNorm")
        self._up = modules.linear(f"{name}.intermediate.dense", activation=_ACTIVATIONS[modules.config.hidden_act])
        self._down = modules.linear(f"{name}.output.dense")
        self._output_norm = modules.norm(f"{name}.output.LayerNorm")

    def __call__(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        x = self._attention_norm(self._out(attend(self._qkv(x))).add_(x))
        return self._output_norm(self._down(self._up(x)).add_(x))


def attend_padded(mask: Tensor, heads: int, qkv: Tensor) -> Tensor:
    """Compute self-attention, from [sequences, tokens, 3 × width] to [sequences, tokens, width]."""
    query, key, value = qkv.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
