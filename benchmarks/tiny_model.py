"""A generator that is made in seconds with no download, for exercising the job rather than for its questions."""

from collections import Counter
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import T5Config, T5ForConditionalGeneration

from benchmarks.measuring import SAMPLE_QUESTIONS
from qgcore.datasets.squad import read_questions
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train.training import train_generator

_SIZES = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3, "feed_forward_proj": "gated-gelu"}


def save_tiny_t5(folder: str, seed: int = 0, **options: Any) -> None:
    """Write a T5 with random weights, and a vocabulary of the sample's commoner words and the ASCII characters."""
    questions = read_questions(SAMPLE_QUESTIONS)
    contexts = dict.fromkeys(question.context for question in questions)
    text = " ".join([*contexts, *(question.text for question in questions)])
    common = [f"▁{word}" for word, _ in Counter(text.split()).most_common(200) if word.isalpha() and word.isascii()]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *map(chr, range(33, 127)), *common]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(pieces[:3])
    torch.manual_seed(seed)
    config = T5Config(vocab_size=len(pieces), decoder_start_token_id=0, **_SIZES | options)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save(f"{folder}/tokenizer.json")


def train_tiny_generator(folder: str, backbone: str) -> None:
    """Train just enough to end most questions. At a higher rate they are all alike."""
    settings = TrainSettings(
        backbone=backbone, epochs=16, batch_questions=8, learning_rate=8e-3, role_learning_rate=0.1
    )
    train_generator(SAMPLE_QUESTIONS, folder, settings, device_name="cpu")
