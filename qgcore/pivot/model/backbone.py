"""What the pivot model is built on: a network's sizes and first weights, and its vocabulary."""

import hashlib
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from torch import Tensor

from qgcore.pivot.model.layers import TransformerConfig


@dataclass(frozen=True)
class Backbone:
    sizes: TransformerConfig
    weights: dict[str, Tensor]  # by Network's names
    tokenizer: Tokenizer

    def fingerprint(self) -> str:
        """Tells one backbone's weights from another's, wherever they are stored: a digest of each tensor's corners."""
        digest = hashlib.sha256()
        for name, weight in sorted(self.weights.items()):
            flat = weight.flatten()
            digest.update(
                f"{name}{tuple(weight.shape)}".encode() + torch.cat([flat[:256], flat[-256:]]).numpy().tobytes()
            )
        return digest.hexdigest()[:16]
