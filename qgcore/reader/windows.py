"""Sliding windows over a context, each with its question.

They are cut from one untruncated encoding, since some releases of tokenizers lose their own overflow windows.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from qgcore.datasets.squad import Answer
from qgcore.reader.settings import Windowing

_ENCODED_AT_ONCE = 256


class Window(NamedTuple):
    source: int  # the index of its question
    tokens: np.ndarray
    types: np.ndarray
    context_start: int  # the index in `tokens` of the first token of the context
    offsets: np.ndarray  # [context tokens, 2], characters of the whole context
    is_first: bool
    is_last: bool

    def label(self, answer: Answer | None) -> tuple[int, int]:
        """The answer's first and last token, or the window's first token twice if it does not hold it whole."""
        if answer is None:
            return 0, 0
        start, end = answer.end - len(answer.text.lstrip()), answer.start + len(answer.text.rstrip())
        begins, stops = self.offsets.T
        (touched,) = ((stops > start) & (begins < end)).nonzero()
        cut = (not self.is_first and start < begins[0]) or (not self.is_last and end > stops[-1])
        if cut or not len(touched):
            return 0, 0
        return self.context_start + int(touched[0]), self.context_start + int(touched[-1])


class _Frame(NamedTuple):
    """What a tokenizer puts before the question, between it and the context, and after that."""

    tokens: list[list[int]]
    types: list[list[int]]
    question_type: int
    context_type: int

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        probe = tokenizer.encode("a", "a")
        question, context = ([at for at, part in enumerate(probe.sequence_ids) if part == own] for own in (0, 1))
        gaps = slice(question[0]), slice(question[-1] + 1, context[0]), slice(context[-1] + 1, None)
        tokens, types = ([values[gap] for gap in gaps] for values in (probe.ids, probe.type_ids))
        return cls(tokens, types, probe.type_ids[question[0]], probe.type_ids[context[0]])

    def fill(self, question: list[int], context: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """A window's tokens and types."""
        before, between, after = self.tokens
        tokens = before + question + between + context + after
        before, between, after = self.types
        types = before + [self.question_type] * len(question) + between + [self.context_type] * len(context) + after
        return np.array(tokens, np.int32), np.array(types, np.int8)


def cut(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]], windowing: Windowing) -> list[Window]:
    """Windows that cover the context of each (question, context). A context without tokens has none."""
    windows: list[Window] = []
    frame = _Frame.of(tokenizer)
    for at in range(0, len(pairs), _ENCODED_AT_ONCE):
        questions, contexts = zip(*pairs[at : at + _ENCODED_AT_ONCE], strict=True)
        encoded = _encode_once(tokenizer, contexts)
        asked = tokenizer.encode_batch_fast(questions, add_special_tokens=False)
        for source, (question, context) in enumerate(zip(asked, contexts, strict=True), at):
            windows += _slide(source, frame, question.ids[: windowing.question_tokens], *encoded[context], windowing)
    return windows


def _encode_once(tokenizer: Tokenizer, contexts: Sequence[str]) -> dict[str, tuple[list[int], np.ndarray]]:
    """The tokens and offsets of each, however many questions share it."""
    distinct = list(dict.fromkeys(contexts))
    return {
        context: (one.ids, np.fromiter(chain.from_iterable(one.offsets), np.int32).reshape(-1, 2))
        for context, one in zip(distinct, tokenizer.encode_batch(distinct, add_special_tokens=False), strict=True)
    }


def _slide(
    source: int, frame: _Frame, question: list[int], context: list[int], offsets: np.ndarray, windowing: Windowing
) -> Iterator[Window]:
    if not context:
        return
    before, between, after = map(len, frame.tokens)
    context_start = before + len(question) + between
    room = windowing.length - context_start - after
    overlap = min(windowing.overlap, room // 2)
    for first in range(0, max(1, len(context) - overlap), room - overlap):
        stretch, is_last = slice(first, first + room), first + room >= len(context)
        tokens, types = frame.fill(question, context[stretch])
        yield Window(source, tokens, types, context_start, offsets[stretch], first == 0, is_last)


def stack(windows: Sequence[Window], pad_token: int, with_types: bool, device: torch.device) -> dict[str, Tensor]:
    """The arguments of a transformers model, padded to the longest window. They go to the device in one piece."""
    lengths = np.array([len(window.tokens) for window in windows])
    real = np.arange(lengths.max()) < lengths[:, None]
    arrays = {"input_ids": np.full(real.shape, pad_token), "attention_mask": real}
    arrays["input_ids"][real] = np.concatenate([window.tokens for window in windows])
    if with_types:
        arrays["token_type_ids"] = np.zeros(real.shape, np.int64)
        arrays["token_type_ids"][real] = np.concatenate([window.types for window in windows])
    together = torch.from_numpy(np.stack(list(arrays.values()), dtype=np.int64)).to(device, non_blocking=True)
    return dict(zip(arrays, together.unbind(), strict=True))
