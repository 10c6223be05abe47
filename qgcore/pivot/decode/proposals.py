"""From the predictor's scores to a paragraph's answers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.model.windows import Span, Window
from qgcore.text import MAX_ANSWER_CHARACTERS, words

_CANDIDATES_PER_PIVOT = 64
_SPAN_PAIRS_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 26}  # bounds the memory of comparing their overlaps
_BRACKETS = (("(", ")"), ("[", "]"), ("“", "”"), ('"', '"'))

ScoredSpan = tuple[Span, float]


class Pivot(NamedTuple):
    """An answer to ask about, as tokens of its window and as characters of its paragraph."""

    span: Span
    start: int
    end: int
    probability: float


class AnswerSpan(NamedTuple):
    """An answer that something other than the predictor has found, as characters of its paragraph."""

    start: int
    end: int
    probability: float


class Ranking(NamedTuple):
    """The C likeliest spans of each of N windows, the best first."""

    first: Tensor  # [N, C]
    last: Tensor  # [N, C]
    probability: Tensor  # [N, C]
    usable: Tensor  # [N], how many of the C can be answers


def propose_spans(
    scores: Tensor, windows: Sequence[Window], texts: Sequence[str], counts: Sequence[int]
) -> list[list[Pivot]]:
    """Pick each window's `count` best spans that neither overlap nor say the same.

    `scores` is [N, first token, length - 1]. Only their ranking leaves the device.
    """
    first, last, probability, usable = (tensor.tolist() for tensor in rank_spans(scores, counts))
    pivots = []
    for row, (window, text, count) in enumerate(zip(windows, texts, counts, strict=True)):
        spans = zip(first[row], last[row], strict=True)
        ranked = islice(zip(spans, probability[row], strict=True), usable[row])
        pivots.append(_first_distinct(ranked, window, text, count))
    return pivots


def rank_spans(scores: Tensor, counts: Sequence[int]) -> Ranking:
    """Rank each window's likeliest spans by their expected overlap with the answer.

    A phrase's probability is split among its possible ends, while a number's is not. So ranking by probability alone
    would give mostly numbers and names.
    """
    device = scores.device
    flat = scores.flatten(1)
    candidates = min(flat.shape[1], _CANDIDATES_PER_PIVOT * max(counts))
    top, indices = flat.topk(candidates)
    # A window's own count limits its candidates, so that they do not depend on its batch.
    limits = _CANDIDATES_PER_PIVOT * torch.tensor(counts).to(device, non_blocking=True)
    usable = (top > -math.inf) & (torch.arange(candidates, device=device) < limits[:, None])
    probability = top.float().exp() * usable
    first = indices // scores.shape[2]
    length = indices % scores.shape[2] + 1
    rows = max(1, _SPAN_PAIRS_AT_ONCE[device.type] // candidates**2)
    chunks = (tensor.float().split(rows) for tensor in (first, length, probability))  # floats are quicker than int64
    overlap = torch.cat(list(map(_expected_overlap, *chunks)))
    order = overlap.masked_fill(~usable, -1).argsort(descending=True, stable=True)
    last = first + length - 1
    return Ranking(first.gather(1, order), last.gather(1, order), probability.gather(1, order), usable.sum(1))


def _expected_overlap(first: Tensor, length: Tensor, probability: Tensor) -> Tensor:
    """Compute each span's expected F1 ** 1.5 with the others, [N, C]. A higher power is nearer to the probability."""
    stop = first + length
    shared = stop[..., None].minimum(stop[:, None]).sub_(first[..., None].maximum(first[:, None])).clamp_(min=0)
    f1 = shared.div_(length[..., None] / 2 + length[:, None] / 2)  # [N, C, C]
    return (f1.sqrt().mul_(f1) @ probability[..., None]).squeeze(-1)


def propose_runs(logits: Tensor, window: Window, text: str, count: int) -> list[Pivot]:
    """Turn the paper's pivot (Eq. 3), which may be discontinuous, into up to `count` spans.

    Each run of its words within a sentence is a span, ranked by its mean g. If the pivot is empty, the likeliest word
    stands in for it.
    """

    def run_key(word: ScoredSpan) -> tuple[bool, int]:
        (first, _), g = word
        return g > 0.5, window.sentences[first]

    scored_words = word_probabilities(logits, window)
    runs = []
    for (in_pivot, _), run in groupby(scored_words, run_key):
        if in_pivot:
            spans, probabilities = zip(*run, strict=True)
            runs.append(((spans[0][0], spans[-1][1]), sum(probabilities) / len(probabilities)))
    ranked = sorted(runs or scored_words, key=lambda scored: -scored[1])
    return _first_distinct(ranked, window, text, count if runs else 1)


def take_answers(answers: Iterable[AnswerSpan], window: Window, text: str, count: int) -> list[Pivot]:
    """Pick the first `count` distinct answers that lie in the window."""
    scored = ((window.span_of(answer.start, answer.end), answer.probability) for answer in answers)
    return _first_distinct(((span, probability) for span, probability in scored if span), window, text, count)


def word_probabilities(logits: Tensor, window: Window) -> list[ScoredSpan]:
    """Return each word's g (Eq. 3), which is the mean over its tokens."""
    g = logits.sigmoid().tolist()
    return [((first, last), sum(g[first : last + 1]) / (last + 1 - first)) for first, last in window.words()]


def _first_distinct(ranked: Iterable[ScoredSpan], window: Window, text: str, count: int) -> list[Pivot]:
    return list(islice(_distinct_pivots(ranked, window, text), count))


def _distinct_pivots(ranked: Iterable[ScoredSpan], window: Window, text: str) -> Iterator[Pivot]:
    """Yield the spans that make usable answers, and neither overlap nor repeat the words of an earlier one."""
    taken = bytearray(len(text))  # 1 at each character of an answer
    seen_answers = set()
    for (first, last), probability in ranked:
        start = window.word_starts[first]
        end = window.word_ends[last]
        if 1 in taken[start:end]:  # most spans fail here, before the dearer checks
            continue
        characters = balance_brackets(text, start, end)
        if not characters:
            continue
        start, end = characters
        if 1 in taken[start:end] or end - start > MAX_ANSWER_CHARACTERS:
            continue
        answer = tuple(words(text[start:end]))
        if answer and answer not in seen_answers:
            taken[start:end] = b"\1" * (end - start)
            seen_answers.add(answer)
            yield Pivot((first, last), start, end, probability)


def balance_brackets(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Widen a span to take in a bracket or quote whose partner it holds. Return None if that is not adjacent."""
    for left, right in _BRACKETS:
        span = text[start:end]
        unclosed = span.count(left) % 2 if left == right else span.count(left) - span.count(right)
        lacks_left = unclosed == 1 if left == right else unclosed == -1
        if unclosed == 1 and text[end : end + 1] == right:
            end += 1
        elif lacks_left and text[:start].endswith(left):
            start -= 1
        elif unclosed:
            return None
    return start, end
