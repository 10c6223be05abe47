"""Paragraphs as the encoder reads them: tokens, with their sentences and word boundaries."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from qgcore.pivot.settings import ModelShape
from qgcore.runtime.padding import pad
from qgcore.text import sentence_starts, word_spans

PAD, EOS, UNKNOWN = 0, 1, 2  # the same in every T5 vocabulary; PAD also starts the decoder

# So much text without a space is no English: a link, encoded data, or a script that the model cannot read.
_UNSPACED_RUN = re.compile(r"(?<!\S)\S{101,}")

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

    def words(self) -> list[Span]:
        """The tokens of each word. Words that share a token count as one."""
        spans: list[Span] = []
        first = None
        for token, (start, end) in enumerate(zip(self.word_starts, self.word_ends, strict=True)):
            if first is None and start >= 0:
                first = token
            if first is not None and end >= 0:
                spans.append((first, token))
                first = None
        return spans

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


def cut(tokenizer: Tokenizer, text: str, shape: ModelShape) -> list[Window]:
    """Windows that cover the text without overlap, of about equal length, cut between sentences where possible.

    For a model that reads sentences, no window holds more than one.
    """
    encoding = tokenizer.encode(text, add_special_tokens=False)
    ids, offsets = encoding.ids, encoding.offsets
    if not ids:
        return []
    token_starts, token_ends = [start for start, _ in offsets], [end for _, end in offsets]
    word_starts, word_ends = [-1] * len(ids), [-1] * len(ids)
    for start, end in word_spans(_without_unspaced_runs(text)):
        first = max(0, bisect_right(token_starts, start) - 1)
        if word_starts[first] < 0:
            word_starts[first] = start
        word_ends[min(len(ids) - 1, max(first, bisect_left(token_ends, end)))] = end
    breaks = sentence_starts(text)
    sentences = [bisect_right(breaks, end - 1) - 1 for end in token_ends]

    instruction = tokenizer.encode(shape.instruction, add_special_tokens=False).ids
    none = [-1] * len(instruction)
    windows, first = [], 0
    while first < len(ids):
        stop = bisect_right(sentences, sentences[first]) if shape.context == "sentence" else len(ids)
        last = _window_end(first, stop, shape.window_tokens - len(instruction) - 1, sentences, word_starts)
        marks = ([*none, *values[first:last], -1] for values in (sentences, word_starts, word_ends))
        windows.append(Window([*instruction, *ids[first:last], EOS], *marks))
        first = last
    return windows


def _without_unspaced_runs(text: str) -> str:
    """The text with those blanked, so that no answer begins or ends in one."""
    return _UNSPACED_RUN.sub(lambda run: " " * len(run[0]), text)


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
    tokens = pad([w.tokens for w in windows], -1, device)
    return WindowBatch(
        tokens=tokens.clamp(min=PAD),
        real=tokens >= 0,
        sentences=pad([w.sentences for w in windows], -1, device),
        can_start=pad([w.word_starts for w in windows], -1, device) >= 0,
        can_end=pad([w.word_ends for w in windows], -1, device) >= 0,
    )


def stack_spans(spans: Sequence[Sequence[Span]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Each window's spans as [N, K, 2], and which of the [N, K] places are in use."""
    padded = pad([[at for span in row for at in span] for row in spans], -1, device).unflatten(1, (-1, 2))
    return padded.clamp(min=0), padded[..., 0] >= 0
