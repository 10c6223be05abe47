"""Paragraphs as the encoder reads them: tokens, with their sentences and word boundaries."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.settings import ModelShape
from qgcore.runtime.padding import pad
from qgcore.text import sentence_starts, word_spans

PAD, EOS, UNKNOWN = 0, 1, 2  # the same in every T5 vocabulary; PAD also starts the decoder

# So much text without a space is no English: a link, encoded data, or a script that the model cannot read.
_UNSPACED_RUN = re.compile(r"(?<!\S)\S{101,}")
_ALIGNMENT = 8  # attention is slower, on a CPU and a GPU alike, unless T is a multiple of this
_TEXTS_AT_A_TIME = 256

Span = tuple[int, int]  # first and last token, both included


@dataclass(frozen=True)
class Window:
    """The instruction, a stretch of the paragraph and an end mark. Each list has an entry a token, -1 for none."""

    tokens: list[int]
    sentences: list[int]
    word_starts: list[int]  # where in the paragraph the first word that begins in this token begins
    word_ends: list[int]  # where the last word that ends in this token ends

    @property
    def characters(self) -> tuple[int, int]:
        """From its first word to its last; (0, 0) if it has none."""
        return next((at for at in self.word_starts if at >= 0), 0), max(0, *self.word_ends)

    def words(self) -> Iterator[Span]:
        """The tokens of each word. Words that share a token count as one."""
        first = None
        for token, (start, end) in enumerate(zip(self.word_starts, self.word_ends, strict=True)):
            if first is None and start >= 0:
                first = token
            if first is not None and end >= 0:
                yield first, token
                first = None

    def span_of(self, start: int, end: int) -> Span | None:
        """The tokens of the words that the characters [start, end) touch, if this window holds them all."""
        starts = [(at, token) for token, at in enumerate(self.word_starts) if at >= 0]
        ends = [(at, token) for token, at in enumerate(self.word_ends) if at >= 0]
        first_end = next((at for at, _ in ends if at > start), None)
        last_start = next((at for at, _ in reversed(starts) if at < end), None)
        if first_end is None or last_start is None:
            return None
        first = next((token for at, token in reversed(starts) if at < first_end), None)
        last = next((token for at, token in ends if at > last_start), None)
        # Up to two characters may stick out: quotation marks and brackets are no part of a word.
        if first is None or last is None or first > last or start < starts[0][0] - 2 or end > ends[-1][0] + 2:
            return None
        return first, last


def cut(tokenizer: Tokenizer, text: str, shape: ModelShape, encoding: Encoding | None = None) -> list[Window]:
    """Windows that cover the text without overlap, of about equal length, cut between sentences where possible.

    For a model that reads sentences, no window holds more than one. `encoding` is the text's, if it is at hand.
    """
    if encoding is None:
        encoding = tokenizer.encode(text, add_special_tokens=False)
    if not (ids := encoding.ids):
        return []
    token_starts, token_ends = _columns(encoding.offsets)
    word_starts, word_ends = _word_edges(text, token_starts, token_ends)
    sentences = (np.searchsorted(sentence_starts(text), token_ends - 1, side="right") - 1).tolist()

    instruction = _instruction(tokenizer, shape.instruction)
    none = [-1] * len(instruction)
    windows, first = [], 0
    while first < len(ids):
        stop = bisect_right(sentences, sentences[first]) if shape.context == "sentence" else len(ids)
        last = _window_end(first, stop, shape.window_tokens - len(instruction) - 1, sentences, word_starts)
        marks = ([*none, *values[first:last], -1] for values in (sentences, word_starts, word_ends))
        windows.append(Window([*instruction, *ids[first:last], EOS], *marks))
        first = last
    return windows


def encode_all(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[Encoding]:
    """Many at a time, since the tokenizer then uses its own threads and lets Python's others run."""
    for at in range(0, len(texts), _TEXTS_AT_A_TIME):
        yield from tokenizer.encode_batch(list(texts[at : at + _TEXTS_AT_A_TIME]), add_special_tokens=False)


def _word_edges(text: str, token_starts: np.ndarray, token_ends: np.ndarray) -> tuple[list[int], list[int]]:
    """A window's `word_starts` and `word_ends`, for all the text's tokens."""
    starts, ends = _columns(word_spans(_without_unspaced_runs(text)))
    first = np.maximum(0, token_starts.searchsorted(starts, side="right") - 1)
    last = np.minimum(len(token_ends) - 1, np.maximum(first, token_ends.searchsorted(ends)))
    word_starts, word_ends = np.full(len(token_ends), len(text)), np.full(len(token_ends), -1)
    np.minimum.at(word_starts, first, starts)
    np.maximum.at(word_ends, last, ends)
    return np.where(word_starts < len(text), word_starts, -1).tolist(), word_ends.tolist()


def _columns(pairs: list[tuple[int, int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(pairs), np.int64, 2 * len(pairs)).reshape(-1, 2).T


def _without_unspaced_runs(text: str) -> str:
    """The text with those blanked, so that no answer begins or ends in one."""
    return _UNSPACED_RUN.sub(lambda run: " " * len(run[0]), text)


@lru_cache(maxsize=2)
def _instruction(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False).ids


def _window_end(first: int, stop: int, room: int, sentences: list[int], word_starts: list[int]) -> int:
    left = stop - first
    if left <= room:
        return stop
    even = first + left / math.ceil(left / room)
    places = range(first + room // 4 + 1, first + room + 1)
    between_sentences = [at for at in places if sentences[at] != sentences[at - 1]]
    between_words = [at for at in places if word_starts[at] >= 0]
    return min(between_sentences or between_words or places, key=lambda at: abs(at - even))


class WindowBatch(NamedTuple):
    """Windows padded to [N, T]."""

    tokens: Tensor
    real: Tensor
    sentences: Tensor
    can_start: Tensor
    can_end: Tensor


def stack(windows: Sequence[Window], device: torch.device) -> WindowBatch:
    rows = [row for w in windows for row in (w.tokens, w.sentences, w.word_starts, w.word_ends)]
    padded = pad(rows, -1, device).unflatten(0, (-1, 4))
    if not torch.is_grad_enabled():
        padded = F.pad(padded, (0, -padded.shape[2] % _ALIGNMENT), value=-1)
    tokens, sentences, word_starts, word_ends = padded.unbind(1)
    return WindowBatch(tokens.clamp(min=PAD), tokens >= 0, sentences, word_starts >= 0, word_ends >= 0)


def stack_spans(spans: Sequence[Sequence[Span]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Each window's spans as [N, K, 2], and which of the [N, K] places are in use."""
    padded = pad([[at for span in row for at in span] for row in spans], -1, device).unflatten(1, (-1, 2))
    return padded.clamp(min=0), padded[..., 0] >= 0
