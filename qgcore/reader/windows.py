"""Sliding windows over a context, each with its question.

They are cut from one untruncated encoding, since some releases of tokenizers lose their own overflow windows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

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
        touched = np.flatnonzero((self.offsets[:, 1] > start) & (self.offsets[:, 0] < end))
        cut = (start < self.offsets[0, 0] and not self.is_first) or (end > self.offsets[-1, 1] and not self.is_last)
        if cut or not len(touched):
            return 0, 0
        return self.context_start + int(touched[0]), self.context_start + int(touched[-1])


def cut(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]], windowing: Windowing) -> list[Window]:
    """Windows that cover the context of each (question, context). A context without tokens has none."""
    windows: list[Window] = []
    for at in range(0, len(pairs), _ENCODED_AT_ONCE):
        for source, encoding in enumerate(tokenizer.encode_batch(list(pairs[at : at + _ENCODED_AT_ONCE])), at):
            windows.extend(_slide(source, encoding, windowing))
    return windows


def _slide(source: int, encoding: Encoding, windowing: Windowing) -> Iterator[Window]:
    part = np.array([-1 if sequence is None else sequence for sequence in encoding.sequence_ids])
    context = np.flatnonzero(part == 1)
    if not len(context):
        return
    before = np.setdiff1d(np.arange(context[0]), np.flatnonzero(part == 0)[windowing.question_tokens :])
    after = np.arange(context[-1] + 1, len(part))
    tokens, types = np.array(encoding.ids, np.int32), np.array(encoding.type_ids, np.int8)
    offsets = np.array(encoding.offsets, np.int32)
    room = windowing.length - len(before) - len(after)
    overlap = min(windowing.overlap, room // 2)
    for first in range(0, max(1, len(context) - overlap), room - overlap):
        stretch = context[first : first + room]
        kept = np.concatenate([before, stretch, after])
        is_last = first + room >= len(context)
        yield Window(source, tokens[kept], types[kept], len(before), offsets[stretch], first == 0, is_last)


def stack(windows: Sequence[Window], pad_token: int, with_types: bool, device: torch.device) -> dict[str, Tensor]:
    """The arguments of a transformers model, padded to the longest window."""

    def pad(rows: list[np.ndarray], value: int) -> Tensor:
        return pad_sequence([torch.from_numpy(row).long() for row in rows], True, value).to(device)

    inputs = {
        "input_ids": pad([window.tokens for window in windows], pad_token),
        "attention_mask": pad([np.ones_like(window.types) for window in windows], 0),
    }
    if with_types:
        inputs["token_type_ids"] = pad([window.types for window in windows], 0)
    return inputs
