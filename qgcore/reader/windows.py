"""Sliding windows over a context, each with its question.

They are cut from one untruncated encoding, since some releases of tokenizers lose their own overflow windows.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from qgcore.datasets.squad import Answer
from qgcore.paragraph import Span
from qgcore.reader.settings import Windowing

_ENCODED_AT_ONCE = 256
_QUESTION_SHARE = 0.75  # of a window's tokens beyond the overlap; the rest is how far each window advances


class Window(NamedTuple):
    """One input of a reader: a question and a stretch of its context."""

    pair_index: int  # of its question and context, among those given to `make_windows`
    tokens: np.ndarray
    types: np.ndarray
    context_start: int  # the index in `tokens` of the first token of the context
    offsets: np.ndarray  # [context tokens, 2], in characters of the whole context
    is_first: bool
    is_last: bool
    has_whole_question: bool

    def label(self, answer: Answer | None) -> tuple[int, int]:
        """Find an answer's first and last token. (0, 0) says that the window does not hold all of it."""
        if answer is None:
            return 0, 0
        first, last = self.find_tokens(np.array([stripped_span(answer)]))[0].tolist()
        return first, last

    def find_tokens(self, spans: np.ndarray) -> np.ndarray:
        """Find the first and last token of each span of characters, as `label` does. Both arrays are [spans, 2]."""
        starts, ends = spans.T
        token_starts, token_ends = self.offsets.T
        first = token_ends.searchsorted(starts, "right")
        last = token_starts.searchsorted(ends, "left") - 1
        is_held = first <= last
        if not self.is_first:
            is_held &= starts >= token_starts[0]
        if not self.is_last:
            is_held &= ends <= token_ends[-1]
        return (np.array([first, last]) + self.context_start).T * is_held[:, None]

    def characters(self, first: int, last: int) -> tuple[int, int]:
        """Find the characters of the context that a span of tokens covers."""
        return self.offsets.item(first - self.context_start, 0), self.offsets.item(last - self.context_start, 1)


def stripped_span(answer: Answer) -> Span:
    """Find an answer's characters, without the white space around it."""
    return answer.end - len(answer.text.lstrip()), answer.start + len(answer.text.rstrip())


class _Template:
    """The special tokens that a tokenizer puts before the question, between it and the context, and after that."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        probe = tokenizer.encode("a", "a")
        question = [index for index, part in enumerate(probe.sequence_ids) if part == 0]
        context = [index for index, part in enumerate(probe.sequence_ids) if part == 1]
        gaps = (slice(question[0]), slice(question[-1] + 1, context[0]), slice(context[-1] + 1, None))
        self._tokens = [probe.ids[gap] for gap in gaps]
        self._types = [probe.type_ids[gap] for gap in gaps]
        self._question_type = probe.type_ids[question[0]]
        self._context_type = probe.type_ids[context[0]]
        self.length = sum(map(len, self._tokens))
        self.length_before_context = self.length - len(self._tokens[-1])

    def fill(self, question: list[int], context: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Lay out a window's tokens and token types."""
        before, between, after = self._tokens
        tokens = before + question + between + context + after
        before, between, after = self._types
        types = before + [self._question_type] * len(question) + between + [self._context_type] * len(context) + after
        return np.array(tokens, np.int32), np.array(types, np.int8)


def make_windows(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]], windowing: Windowing) -> list[Window]:
    """Cover the context of each (question, context) with windows. A context without tokens gets none."""
    windows: list[Window] = []
    template = _Template(tokenizer)
    for start in range(0, len(pairs), _ENCODED_AT_ONCE):
        questions, contexts = zip(*pairs[start : start + _ENCODED_AT_ONCE], strict=True)
        encoded_contexts = _encode_distinct(tokenizer, contexts)
        encoded_questions = tokenizer.encode_batch_fast(questions, add_special_tokens=False)
        for pair_index, (question, context) in enumerate(zip(encoded_questions, contexts, strict=True), start):
            windows += _slide(pair_index, template, question.ids, *encoded_contexts[context], windowing)
    return windows


def _encode_distinct(tokenizer: Tokenizer, contexts: Sequence[str]) -> dict[str, tuple[list[int], np.ndarray]]:
    """Find the tokens and offsets of each context once, however many questions share it."""
    distinct = list(dict.fromkeys(contexts))
    encodings = tokenizer.encode_batch(distinct, add_special_tokens=False)
    return {
        context: (encoding.ids, np.fromiter(chain.from_iterable(encoding.offsets), np.int32).reshape(-1, 2))
        for context, encoding in zip(distinct, encodings, strict=True)
    }


def _slide(
    pair_index: int,
    template: _Template,
    whole_question: list[int],
    context: list[int],
    offsets: np.ndarray,
    windowing: Windowing,
) -> Iterator[Window]:
    if not context:
        return
    question = _fit_question(whole_question, len(context), template, windowing)
    room = windowing.length - template.length - len(question)
    for start in range(0, max(1, len(context) - windowing.overlap), max(1, room - windowing.overlap)):
        tokens, types = template.fill(question, context[start : start + room])
        is_last = start + room >= len(context)
        yield Window(
            pair_index=pair_index,
            tokens=tokens,
            types=types,
            context_start=template.length_before_context + len(question),
            offsets=offsets[start : start + room],
            is_first=start == 0,
            is_last=is_last,
            has_whole_question=len(question) == len(whole_question),
        )
        if is_last:
            return


def _fit_question(question: list[int], context_length: int, template: _Template, windowing: Windowing) -> list[int]:
    """Keep as much of a question as leaves room for the context. Its end stays, since that is where people ask."""
    question = question[: windowing.question_tokens]
    beside_whole_context = windowing.length - context_length
    beside_sliding_context = int(_QUESTION_SHARE * (windowing.length - windowing.overlap))
    room = max(beside_whole_context, beside_sliding_context) - template.length
    return question[max(0, len(question) - room) :]


def collate(windows: Sequence[Window], pad_token: int, with_types: bool, device: torch.device) -> dict[str, Tensor]:
    """Pad windows into the arguments of a transformers model, and copy them to the device in one piece."""
    lengths = np.array([len(window.tokens) for window in windows])
    attention_mask = np.arange(lengths.max()) < lengths[:, None]
    arrays = {"input_ids": np.full(attention_mask.shape, pad_token), "attention_mask": attention_mask}
    arrays["input_ids"][attention_mask] = np.concatenate([window.tokens for window in windows])
    if with_types:
        arrays["token_type_ids"] = np.zeros(attention_mask.shape, np.int64)
        arrays["token_type_ids"][attention_mask] = np.concatenate([window.types for window in windows])
    stacked = torch.from_numpy(np.stack(list(arrays.values()), dtype=np.int64)).to(device, non_blocking=True)
    return dict(zip(arrays, stacked.unbind(), strict=True))
