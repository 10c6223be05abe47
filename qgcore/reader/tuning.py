"""Faster parts for transformers' BERT models on a CPU, where torch's fused attention costs twice the plain kind."""

from typing import Any

from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUActivation
from transformers.masking_utils import eager_mask

from qgcore.device import Hardware
from qgcore.dropout import dropout as drop
from qgcore.products import Product

_NAME = "pivotqa_cpu"
# Their attention is a plain softmax of dot products. Others, such as DeBERTa, keep their own.
_PLAIN_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
_ACTIVATED_BY = {"dense": "intermediate_act_fn", "lin1": "activation"}  # BERT's names, and DistilBERT's


def use_cpu_attention(network: Any) -> None:
    if network.config.model_type in _PLAIN_MODELS:
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, eager_mask)
        network.set_attn_implementation(_NAME)


def use_products(network: Any, hardware: Hardware) -> None:
    """For inference only."""
    if network.config.model_type not in _PLAIN_MODELS:
        return
    for parent in list(network.base_model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                if fused := isinstance(getattr(parent, _ACTIVATED_BY.get(name, ""), None), GELUActivation):
                    setattr(parent, _ACTIVATED_BY[name], nn.Identity())
                setattr(parent, name, Product(child.weight, child.bias, hardware, "exact_gelu" if fused else "none"))


def _attend(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    dropout: float,
    **__: Any,
) -> tuple[Tensor, None]:
    scores = (query * scaling) @ key.mT
    if mask is not None:
        scores += mask[:, :, :1].to(scores.dtype)  # padding only, so alike for every query
    return (drop(scores.softmax(-1), dropout) @ value).transpose(1, 2), None
