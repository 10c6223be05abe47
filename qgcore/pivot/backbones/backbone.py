"""What the pivot model is built on: a network's sizes and first weights, and its vocabulary."""

import hashlib
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from torch import Tensor

from qgcore.errors import InputError, is_out_of_memory
from qgcore.pivot.model.layers import Sizes
from qgcore.storage import text_files


@dataclass(frozen=True)
class Backbone:
    sizes: Sizes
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


def read_tokenizer(url: str) -> Tokenizer:
    with text_files.open_text(url) as file:
        text = file.read()
    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises no narrower class
        if is_out_of_memory(error):
            raise
        raise InputError(f"{url}: is damaged ({error}); copy it again") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a "</s>" in a paragraph is text
    return tokenizer
