"""Reading the answers of a batch of windows from their logits, on the device and without waiting for it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from qgcore.reader.windows import Window
from qgcore.text import MAX_ANSWER_CHARACTERS


def span_logits(windows: Sequence[Window], start: Tensor, end: Tensor, max_tokens: int) -> Tensor:
    """[windows, first token, length - 1]. Only the context's spans count, so that none of the question's can win."""
    characters = np.full((2, *start.shape), -1, np.int32)  # where each token begins and stops; -1 outside the context
    for row, window in enumerate(windows):
        characters[:, row, window.context_start : window.context_start + len(window.offsets)] = window.offsets.T
    begins, stops = torch.from_numpy(characters).to(start.device, non_blocking=True).unbind()
    starts, ends = (logits.masked_fill(begins < 0, -math.inf) for logits in (start, end))
    spans = starts.unsqueeze(2) + _following(ends, max_tokens, -math.inf)
    too_long = _following(stops, max_tokens, 0) > begins.unsqueeze(2) + MAX_ANSWER_CHARACTERS
    return spans.masked_fill_(too_long, -math.inf)


def read_spans(
    windows: Sequence[Window], start: Tensor, end: Tensor, given: Sequence[tuple[int, int]], max_tokens: int
) -> Tensor:
    """[windows, 6]: the best span's first token, last token and logit, the log of the sum over all spans, and the
    logits of no answer and of the `given` span, which is as `Window.label` gives it.
    """
    given_first, given_last = torch.tensor(given).to(start.device, non_blocking=True).split(1, dim=1)
    logit, best = span_logits(windows, start, end, max_tokens).flatten(1).max(1)
    first = best // max_tokens
    partition = start.logsumexp(1) + end.logsumexp(1)
    no_answer = start.select(1, 0) + end.select(1, 0)
    given_logit = (start.gather(1, given_first) + end.gather(1, given_last)).masked_fill(given_first == 0, -math.inf)
    last = first + best % max_tokens
    return torch.column_stack([first.float(), last.float(), logit, partition, no_answer, given_logit])


def _following(values: Tensor, count: int, fill: float) -> Tensor:
    """[windows, tokens, count]: each value and those after it."""
    return F.pad(values, (0, count - 1), value=fill).unfold(1, count, 1)
