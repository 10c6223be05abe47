"""The paper's baseline: answers from a named-entity tagger, in place of the pivot."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import torch
from transformers import AutoModelForTokenClassification

from qgcore.errors import InputError
from qgcore.pivot.decode.proposals import AnswerSpan
from qgcore.runtime import batching
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import load_encoder, tune_for_inference
from qgcore.runtime.padding import pad
from qgcore.storage import hub

_WINDOW_TOKENS = 384
_BATCH_TOKENS = {"cpu": 1536, "cuda": 32768}


class Tagger:
    """Any BERT-style model whose labels are O, B-kind and I-kind."""

    def __init__(self, source: hub.ModelRef, hardware: Hardware) -> None:
        self._encoder = load_encoder(source, AutoModelForTokenClassification, "tagger")
        self._labels: dict[int, str] = self._encoder.network.config.id2label
        if self._encoder.untrained or "O" not in self._labels.values():
            raise InputError(f"{source.name}: does not tag entities; give a model such as dslim/bert-base-NER")
        tune_for_inference(self._encoder.network, hardware)

    @torch.inference_mode()
    def entities(self, texts: Sequence[str]) -> list[list[AnswerSpan]]:
        """Each text's, the surest first."""
        network, marks = self._encoder.network, self._encoder.saved_tokenizer
        encodings = self._encoder.tokenizer.encode_batch(list(texts), add_special_tokens=False)
        windows = [
            (index, [marks.cls_token_id, *encoding.ids[at : at + _WINDOW_TOKENS], marks.sep_token_id])
            for index, encoding in enumerate(encodings)
            for at in range(0, len(encoding), _WINDOW_TOKENS)
        ]
        tagged: dict[int, list[tuple[float, str]]] = {}
        for batch in batching.by_token_budget([len(w) for _, w in windows], _BATCH_TOKENS[network.device.type]):
            tokens = pad([windows[at][1] for at in batch], -1, network.device)
            logits = network(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0).logits
            for at, sure, labels in zip(batch, *(x.tolist() for x in logits.float().softmax(-1).max(-1)), strict=True):
                tagged[at] = list(zip(sure, map(self._labels.__getitem__, labels), strict=True))
        tags: list[list[tuple[float, str]]] = [[] for _ in texts]
        for at, (index, window) in enumerate(windows):
            tags[index] += tagged[at][1 : len(window) - 1]
        return [sorted(spans(*own), key=lambda span: -span.probability) for own in zip(encodings, tags, strict=True)]


def spans(encoding: Any, tags: Sequence[tuple[float, str]]) -> Iterator[AnswerSpan]:
    """A word takes the tag of its first token."""
    found: list[tuple[int, int, list[float]]] = []
    kind, word = "", None
    for (sure, tag), own_word, (start, end) in zip(tags, encoding.word_ids, encoding.offsets, strict=True):
        if own_word != word:
            if tag != "O" and (tag.startswith("B") or tag[2:] != kind):
                found.append((start, end, []))
            if kind := tag[2:]:
                found[-1][2].append(sure)
        if kind:
            found[-1] = found[-1][0], end, found[-1][2]
        word = own_word
    return (AnswerSpan(start, end, fmean(sure)) for start, end, sure in found)
