"""Paragraphs as the encoder reads them: windows of tokens, with their sentences and word boundaries."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from tokenizers import Encoding, Tokenizer

from qgcore.pivot.settings import ModelShape
from qgcore.text import sentence_starts, word_spans

# These ids are the same in every T5 vocabulary.
PAD = 0  # also starts the decoder
EOS = 1
UNKNOWN = 2

# So much text without a space is no English: a link, encoded data, or a script that the model cannot read.
_UNSPACED_RUN = re.compile(r"(?<!\S)\S{101,}")
_TOKENIZER_BATCH = 256
_TITLE_PROMPT = "Name the subject. Title: {}."
_TITLE_SHARE = 8  # a title takes at most one in so many of a window's tokens
_OVERHANG = 2  # characters by which an answer may stick out of a window: quotes and brackets are no part of a word

Span = tuple[int, int]  # the first and the last token, both included


@dataclass(frozen=True)
class Window:
    """The instruction, a stretch of a paragraph, and an end mark. Each list has an entry a token, with -1 for none."""

    tokens: list[int]
    sentences: list[int]  # the number of the token's sentence in the paragraph
    word_starts: list[int]  # the character offset of the first word that begins in the token
    word_ends: list[int]  # the character offset of the end of the last word that ends in the token

    @property
    def characters(self) -> tuple[int, int]:
        """The character offsets from the first word to the last, or (0, 0) if the window has no word."""
        start = next((offset for offset in self.word_starts if offset >= 0), 0)
        return start, max(0, *self.word_ends)

    def words(self) -> Iterator[Span]:
        """Yield the token span of each word. Words that share a token count as one."""
        first = None
        for token, (start, end) in enumerate(zip(self.word_starts, self.word_ends, strict=True)):
            if first is None and start >= 0:
                first = token
            if first is not None and end >= 0:
                yield first, token
                first = None

    def span_of(self, start: int, end: int) -> Span | None:
        """Return the tokens of the words that the characters [start, end) touch, if this window holds them all."""
        starts = [(offset, token) for token, offset in enumerate(self.word_starts) if offset >= 0]
        ends = [(offset, token) for token, offset in enumerate(self.word_ends) if offset >= 0]
        first_word_end = next((offset for offset, _ in ends if offset > start), None)
        last_word_start = next((offset for offset, _ in reversed(starts) if offset < end), None)
        if first_word_end is None or last_word_start is None:
            return None
        first = next((token for offset, token in reversed(starts) if offset < first_word_end), None)
        last = next((token for offset, token in ends if offset > last_word_start), None)
        if first is None or last is None or first > last:
            return None
        if start < starts[0][0] - _OVERHANG or end > ends[-1][0] + _OVERHANG:
            return None
        return first, last


def make_windows(
    tokenizer: Tokenizer, text: str, shape: ModelShape, encoding: Encoding | None = None, title: str | None = None
) -> list[Window]:
    """Cover a text with windows of about equal length that do not overlap, split between sentences where possible.

    For a model that reads sentences, no window holds more than one. Pass the text's `encoding` if it is at hand.
    A `title`, even an empty one, asks for questions that make sense without the text.
    """
    if encoding is None:
        encoding = tokenizer.encode(text, add_special_tokens=False)
    tokens = encoding.ids
    if not tokens:
        return []
    token_starts, token_ends = _as_columns(encoding.offsets)
    word_starts, word_ends = _word_boundaries(text, token_starts, token_ends)
    sentences = (np.searchsorted(sentence_starts(text), token_ends - 1, side="right") - 1).tolist()

    instruction = _encode_instruction(tokenizer, shape.instruction)
    if title is not None:
        instruction = [*_encode_title(tokenizer, title, shape.window_tokens // _TITLE_SHARE), *instruction]
    capacity = shape.window_tokens - len(instruction) - 1
    prefix = [-1] * len(instruction)
    windows = []
    start = 0
    while start < len(tokens):
        limit = bisect_right(sentences, sentences[start]) if shape.context == "sentence" else len(tokens)
        stop = _window_stop(start, limit, capacity, sentences, word_starts)
        windows.append(
            Window(
                tokens=[*instruction, *tokens[start:stop], EOS],
                sentences=[*prefix, *sentences[start:stop], -1],
                word_starts=[*prefix, *word_starts[start:stop], -1],
                word_ends=[*prefix, *word_ends[start:stop], -1],
            )
        )
        start = stop
    return windows


def encode_texts(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[Encoding]:
    """Tokenize many texts at a time, since the tokenizer then uses its own threads and releases the GIL."""
    for start in range(0, len(texts), _TOKENIZER_BATCH):
        yield from tokenizer.encode_batch(list(texts[start : start + _TOKENIZER_BATCH]), add_special_tokens=False)


def encode_question(tokenizer: Tokenizer, question: str) -> list[int]:
    """Return the tokens that the decoder would write for a question, with the end mark."""
    return [*tokenizer.encode(" ".join(question.split()), add_special_tokens=False).ids, EOS]


def _word_boundaries(text: str, token_starts: np.ndarray, token_ends: np.ndarray) -> tuple[list[int], list[int]]:
    """Compute a `Window`'s `word_starts` and `word_ends` for all of a text's tokens."""
    blanked = _UNSPACED_RUN.sub(lambda run: " " * len(run[0]), text)  # so that no answer begins or ends in such a run
    starts, ends = _as_columns(word_spans(blanked))
    first_tokens = np.maximum(0, token_starts.searchsorted(starts, side="right") - 1)
    last_tokens = np.minimum(len(token_ends) - 1, np.maximum(first_tokens, token_ends.searchsorted(ends)))
    word_starts = np.full(len(token_ends), len(text))
    word_ends = np.full(len(token_ends), -1)
    np.minimum.at(word_starts, first_tokens, starts)
    np.maximum.at(word_ends, last_tokens, ends)
    return np.where(word_starts < len(text), word_starts, -1).tolist(), word_ends.tolist()


def _as_columns(pairs: list[tuple[int, int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(pairs), np.int64, 2 * len(pairs)).reshape(-1, 2).T


@lru_cache(maxsize=2)
def _encode_instruction(tokenizer: Tokenizer, instruction: str) -> list[int]:
    return tokenizer.encode(instruction, add_special_tokens=False).ids


def _encode_title(tokenizer: Tokenizer, title: str, max_tokens: int) -> list[int]:
    return tokenizer.encode(_TITLE_PROMPT.format(title), add_special_tokens=False).ids[:max_tokens]


def _window_stop(start: int, limit: int, capacity: int, sentences: list[int], word_starts: list[int]) -> int:
    """Choose where a window ends: at the boundary that is nearest to an even split of the tokens up to `limit`."""
    remaining = limit - start
    if remaining <= capacity:
        return limit
    even_stop = start + remaining / math.ceil(remaining / capacity)
    stops = range(start + capacity // 4 + 1, start + capacity + 1)
    between_sentences = [stop for stop in stops if sentences[stop] != sentences[stop - 1]]
    between_words = [stop for stop in stops if word_starts[stop] >= 0]
    return min(between_sentences or between_words or stops, key=lambda stop: abs(stop - even_stop))
