"""Windows, pivots and questions as padded tensors.

The shapes throughout the model are named as follows. A batch has N windows of T tokens, and K pivots a window. A pivot
has L rows: its question's tokens in training, and its beams in decoding. There are R roles, and h heads of width d.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.pivot.model.windows import PAD, Span, Window
from qgcore.runtime.batching import pad

_ALIGNMENT = 16  # attention is slower, on a CPU and a GPU alike, unless T is a multiple of this
_CPU_CHUNK_TOKENS = 512

Chunk = tuple[slice, slice]  # an index into [N, T]


class WindowBatch(NamedTuple):
    """Windows padded to [N, T]."""

    tokens: Tensor
    attention_mask: Tensor  # false at padding
    sentences: Tensor  # -1 outside the paragraph
    can_start: Tensor  # whether a word begins in the token
    can_end: Tensor

    @property
    def in_paragraph(self) -> Tensor:
        """The mask of the paragraph's tokens, which leaves out the instruction and the end mark."""
        return self.sentences >= 0

    def select(self, index: Chunk | list[int]) -> "WindowBatch":
        """Index every tensor of the batch alike."""
        return WindowBatch(*(tensor[index] for tensor in self))


class Grid(NamedTuple):
    """Where the live rows sit in the padded [N, K, L] grid. Only attention sees the padding; linear layers do not."""

    shape: tuple[int, int, int]
    indices: Tensor  # [rows], into the flattened grid

    def scatter(self, rows: Tensor) -> Tensor:
        """Turn [rows, width] into [N, K, L, width], with zeros at padding."""
        n, k, length = self.shape
        return rows.new_zeros(n * k * length, rows.shape[-1]).index_copy_(0, self.indices, rows).view(n, k, length, -1)

    def gather(self, padded: Tensor) -> Tensor:
        """Turn [N, K, L, width] into [rows, width]."""
        n, k, length = self.shape
        return padded.reshape(n * k * length, -1).index_select(0, self.indices)


class QuestionBatch(NamedTuple):
    """Given questions, laid out for teacher forcing. A row is one token of one question."""

    padded: Tensor  # [N, K, L], -1 at padding
    targets: Tensor  # [rows]
    inputs: Tensor  # [rows], the token before each target
    grid: Grid


def collate(windows: Sequence[Window], device: torch.device) -> WindowBatch:
    """Pad windows into a batch, with one copy to the device."""
    rows = []
    for window in windows:
        rows += [window.tokens, window.sentences, window.word_starts, window.word_ends]
    padded = pad(rows, -1, device).unflatten(0, (-1, 4))
    if not torch.is_grad_enabled():
        padded = F.pad(padded, (0, -padded.shape[2] % _ALIGNMENT), value=-1)
    tokens, sentences, word_starts, word_ends = padded.unbind(1)
    return WindowBatch(tokens.clamp(min=PAD), tokens >= 0, sentences, word_starts >= 0, word_ends >= 0)


def collate_spans(spans: Sequence[Sequence[Span]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return each window's spans as [N, K, 2], and the mask [N, K] that is false at padding."""
    rows = [[token for span in window_spans for token in span] for window_spans in spans]
    padded = pad(rows, -1, device).unflatten(1, (-1, 2))
    return padded.clamp(min=0), padded[..., 0] >= 0


def collate_questions(questions: Sequence[Sequence[list[int]]], device: torch.device) -> QuestionBatch:
    """Lay out each window's tokenized questions, so that the decoder reads all of their tokens in one pass."""
    per_window = max(map(len, questions))
    rows: list[list[int]] = []
    for window_questions in questions:
        rows += window_questions
        rows += [[]] * (per_window - len(window_questions))
    padded = pad(rows, -1, device).unflatten(0, (len(questions), per_window))
    length = padded.shape[2]
    live = [index * length + position for index, row in enumerate(rows) for position in range(len(row))]
    grid = Grid((len(questions), per_window, length), pad([live], -1, device)[0])
    shifted = F.pad(padded, (1, -1), value=PAD)
    return QuestionBatch(padded, padded.flatten()[grid.indices], shifted.flatten()[grid.indices], grid)


def split_into_chunks(attention_mask: Tensor) -> list[Chunk]:
    """Split a batch into runs of a few windows, each trimmed to its longest.

    A CPU's inference takes one at a time, since it stays in the cache and needs little padding. On a GPU, and in
    training, the whole batch is one chunk.
    """
    if torch.is_grad_enabled() or not attention_mask.is_cpu:
        return [(slice(None), slice(None))]
    lengths = attention_mask.sum(1).tolist()
    chunks = []
    start = 0
    for stop in range(1, len(lengths) + 1):
        if stop == len(lengths) or max(lengths[start : stop + 1]) * (stop + 1 - start) > _CPU_CHUNK_TOKENS:
            chunks.append((slice(start, stop), slice(max(lengths[start:stop]))))
            start = stop
    return chunks


def join_chunks(parts: list[Tensor], chunks: list[Chunk], attention_mask: Tensor, padding: float = 0.0) -> Tensor:
    """Join the chunks' results, each [n, t, ...], into [N, T, ...]."""
    if parts[0].shape[:2] == attention_mask.shape:
        return parts[0]
    joined = parts[0].new_full((*attention_mask.shape, *parts[0].shape[2:]), padding)
    for chunk, part in zip(chunks, parts, strict=True):
        joined[chunk] = part
    return joined
