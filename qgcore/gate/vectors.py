"""Vectors of words and of whole queries."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from transformers import AutoModel

from qgcore.errors import InputError
from qgcore.runtime import batching
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import load_encoder, tune_for_inference
from qgcore.runtime.padding import pad
from qgcore.storage import hub, text_files

COMMON_WORDS = 50_000  # a vector file lists the commonest first; the gate keeps so many, and those of its queries
_BATCH_TOKENS = 1536
_MOST_TOKENS = 128
# The top layers tell what a query is about, and the middle ones how it is put, which is what the gate needs.
_DEPTH = 0.6


class Embedder:
    """A small BERT-style model. Its table of pieces gives the words' vectors, and a middle layer the query's."""

    def __init__(self, source: hub.ModelRef, hardware: Hardware) -> None:
        encoder = load_encoder(source, AutoModel, "text encoder", _DEPTH)
        self._network, self._tokenizer = encoder.network, encoder.tokenizer
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._pieces = self._network.get_input_embeddings().weight.detach().numpy()
        self.width = self._pieces.shape[1]
        tune_for_inference(self._network, hardware)

    def get(self, word: str) -> np.ndarray | None:
        pieces = self._tokenizer.encode(word, add_special_tokens=False).ids
        return self._pieces[pieces].mean(0) if pieces else None

    @torch.inference_mode()
    def sentences(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of each one's states, at unit length."""
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
        found = torch.empty(len(rows), self._network.config.hidden_size)
        for batch in batching.by_token_budget(list(map(len, rows)), _BATCH_TOKENS):
            tokens = pad([rows[at] for at in batch], -1, self._network.device)
            states = self._network(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0).last_hidden_state
            found[batch] = (states.float() * (tokens >= 0)[..., None]).sum(1).cpu()
        return torch.nn.functional.normalize(found).numpy()


def read_vectors(url: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """From GloVe's or word2vec's text format, by word in lower case; of several spellings, the first."""
    found: dict[str, np.ndarray] = {}
    width = 0
    with text_files.open_text(url) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip() or (not found and len(line.split()) == 2):  # word2vec opens with its shape
                continue
            width, word = width or len(line.split()) - 1, line.split(maxsplit=1)[0].casefold()
            if word in found or (len(found) >= COMMON_WORDS and word not in wanted):
                continue
            own, *values = line.rsplit(maxsplit=width)
            try:
                vector = np.array(values, np.float32).reshape(max(1, width))
            except ValueError as error:
                remedy = "give GloVe's or word2vec's text format"
                raise InputError(f"{url}: line {number} is not a word and {width} numbers; {remedy}") from error
            found.setdefault(own.strip().casefold(), vector.astype(np.float16))  # a few of GloVe's words hold spaces
    if not found:
        raise InputError(f"{url}: holds no vectors; give GloVe's or word2vec's text format")
    return found
