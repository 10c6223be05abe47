"""The paper's baseline: answers from a named-entity tagger, in place of the pivot."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import torch

from qgcore.errors import InputError
from qgcore.pivot.decode.proposals import AnswerSpan
from qgcore.runtime import batching
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import TAGGING, load_for_inference
from qgcore.storage import hub

_WINDOW_TOKENS = 384
_BATCH_TOKENS = {"cpu": 1536, "cuda": 32768}


class Tag(NamedTuple):
    """A token's likeliest label."""

    probability: float
    label: str


@dataclass
class _Entity:
    start: int
    end: int
    word_probabilities: list[float]


class Tagger:
    """Any BERT-style model whose labels are O, B-kind and I-kind."""

    def __init__(self, source: hub.ModelRef, hardware: Hardware) -> None:
        self._encoder = load_for_inference(source, TAGGING, hardware)
        self._labels = {int(index): label for index, label in self._encoder.network.config.id2label.items()}
        if self._encoder.untrained or "O" not in self._labels.values():
            raise InputError(f"{source.name}: does not tag entities; give a model such as dslim/bert-base-NER")

    def entities(self, texts: Sequence[str]) -> list[list[AnswerSpan]]:
        """Find each text's entities, the likeliest first."""
        first_token, last_token = self._encoder.tokenizer.encode("").ids
        encodings = self._encoder.tokenizer.encode_batch(list(texts), add_special_tokens=False)
        windows = []
        text_indices = []
        for index, encoding in enumerate(encodings):
            for start in range(0, len(encoding), _WINDOW_TOKENS):
                tokens = encoding.ids[start : start + _WINDOW_TOKENS]
                windows.append([first_token, *tokens, last_token])
                text_indices.append(index)
        tags: list[list[Tag]] = [[] for _ in texts]
        for index, window_tags in zip(text_indices, self._tag(windows), strict=True):
            tags[index] += window_tags[1:-1]
        return [
            sorted(entity_spans(encoding, text_tags), key=lambda span: -span.probability)
            for encoding, text_tags in zip(encodings, tags, strict=True)
        ]

    @torch.inference_mode()
    def _tag(self, windows: list[list[int]]) -> list[list[Tag]]:
        network = self._encoder.network
        tags: list[list[Tag]] = [[] for _ in windows]
        for batch in batching.by_token_budget(list(map(len, windows)), _BATCH_TOKENS[network.device.type]):
            tokens = batching.pad([windows[index] for index in batch], -1, network.device)
            logits = network(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0).logits
            best = logits.float().softmax(-1).max(-1)
            for index, probabilities, labels in zip(batch, best.values.tolist(), best.indices.tolist(), strict=True):
                names = [self._labels[label] for label in labels[: len(windows[index])]]
                tags[index] = list(map(Tag, probabilities, names))
        return tags


def entity_spans(encoding: Any, tags: Sequence[Tag]) -> list[AnswerSpan]:
    """Join tagged tokens into entities of whole words. A word takes the tag of its first token."""
    entities: list[_Entity] = []
    kind = ""  # of the entity that the current word is in, such as PER
    previous_word = None
    for (probability, label), word, (start, end) in zip(tags, encoding.word_ids, encoding.offsets, strict=True):
        if word != previous_word:
            if label != "O" and (label.startswith("B") or label[2:] != kind):
                entities.append(_Entity(start, end, []))
            kind = label[2:]
            if kind:
                entities[-1].word_probabilities.append(probability)
        if kind:
            entities[-1].end = end
        previous_word = word
    return [AnswerSpan(entity.start, entity.end, fmean(entity.word_probabilities)) for entity in entities]
