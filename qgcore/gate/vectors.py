"""Vectors of words and of whole queries, from a small encoder or from a file."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from qgcore.errors import InputError
from qgcore.runtime import batching
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import EMBEDDING, load_for_inference
from qgcore.storage import hub, text_files

_COMMON_WORDS = 50_000  # a vector file lists the commonest words first
_BATCH_TOKENS = 1536
_MAX_TOKENS = 128
# The top layers tell what a query is about, and the middle ones how it is put, which is what the gate needs.
_LAYER_SHARE = 0.6


class Embedder:
    """A small BERT-style model. Its embedding table gives the words' vectors, and a middle layer the query's."""

    def __init__(self, source: hub.ModelRef, hardware: Hardware) -> None:
        encoder = load_for_inference(source, EMBEDDING, hardware, _LAYER_SHARE)
        self._network = encoder.network
        self._tokenizer = encoder.tokenizer
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._table = self._network.get_input_embeddings().weight.detach().float().cpu().numpy()
        self.width = self._table.shape[1]

    def get(self, word: str) -> np.ndarray | None:
        """Average the embeddings of a word's tokens, or return None if it has no tokens."""
        tokens = self._tokenizer.encode(word, add_special_tokens=False).ids
        return self._table[tokens].mean(0) if tokens else None

    @torch.inference_mode()
    def sentences(self, texts: Sequence[str]) -> np.ndarray:
        """Embed each text as the mean of its hidden states, at unit length."""
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
        sums = torch.empty(len(rows), self._network.config.hidden_size)
        for batch in batching.by_token_budget([len(row) for row in rows], _BATCH_TOKENS):
            tokens = batching.pad([rows[index] for index in batch], -1, self._network.device)
            attention_mask = tokens >= 0
            states = self._network(input_ids=tokens.clamp(min=0), attention_mask=attention_mask).last_hidden_state
            sums[batch] = (states.float() * attention_mask[..., None]).sum(1).cpu()
        return torch.nn.functional.normalize(sums).numpy()


def read_vectors(url: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Read the vectors of common and of wanted words, from GloVe's or word2vec's text format.

    Words are keyed in lower case, and of several spellings the first is kept.
    """
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with text_files.open_text(url) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip() or (not vectors and len(line.split()) == 2):  # word2vec opens with its shape
                continue
            width = width or len(line.split()) - 1
            first_word = line.split(maxsplit=1)[0].casefold()
            if first_word in vectors or (len(vectors) >= _COMMON_WORDS and first_word not in wanted):
                continue
            word, *values = line.rsplit(maxsplit=width)  # a few of GloVe's words hold spaces
            try:
                vector = np.array(values, np.float32).reshape(max(1, width))
            except ValueError as error:
                remedy = "give GloVe's or word2vec's text format"
                raise InputError(f"{url}: line {number} is not a word and {width} numbers; {remedy}") from error
            vectors.setdefault(word.strip().casefold(), vector.astype(np.float16))
    if not vectors:
        raise InputError(f"{url}: holds no vectors; give GloVe's or word2vec's text format")
    return vectors
