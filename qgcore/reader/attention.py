"""Attention for training on a CPU. With dropout, torch's fused kernel falls back to float32, at twice the cost."""

from typing import Any

from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from qgcore.dropout import dropout as drop

_NAME = "pivotqa_cpu"
# Their attention is a plain softmax of dot products. Others, such as DeBERTa, keep their own.
_PLAIN_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")


def use_cpu_attention(network: Any) -> None:
    if network.config.model_type in _PLAIN_MODELS:
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, eager_mask)
        network.set_attn_implementation(_NAME)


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
