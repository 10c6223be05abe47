"""From the predictor's scores to a paragraph's answers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.model.windows import Span, Window
from qgcore.text import MAX_ANSWER_CHARACTERS, words

_CONSIDERED_PER_PIVOT = 64
_PAIRS_AT_A_TIME = {"cpu": 1 << 16, "cuda": 1 << 26}  # of spans, whose overlaps are compared
_BRACKETS = (("(", ")"), ("[", "]"), ("“", "”"), ('"', '"'))


class Pivot(NamedTuple):
    span: Span
    start: int  # characters of the paragraph
    end: int
    probability: float


class AnswerSpan(NamedTuple):
    """An answer that something other than the predictor has found."""

    start: int
    end: int
    probability: float


class Ranking(NamedTuple):
    """The C likeliest spans of each of N windows, the best first."""

    first: Tensor  # [N, C]
    last: Tensor
    probability: Tensor
    usable: Tensor  # [N], how many of the C can be answers


def propose(
    scores: Tensor, windows: Sequence[Window], texts: Sequence[str], counts: Sequence[int]
) -> list[list[Pivot]]:
    """Each window's `count` best spans that neither overlap nor say the same. `scores` is [N, first token, length - 1].

    Only the ranking leaves the device.
    """
    ranking = zip(*(part.tolist() for part in rank_spans(scores, counts)), strict=True)
    ranked = (islice(zip(zip(a, b, strict=True), sure, strict=True), usable) for a, b, sure, usable in ranking)
    return [
        list(islice(_distinct(spans, window, text), count))
        for spans, window, text, count in zip(ranked, windows, texts, counts, strict=True)
    ]


def rank_spans(scores: Tensor, counts: Sequence[int]) -> Ranking:
    """A phrase's probability is split among its possible ends, while a number's is not. So a span ranks by its expected
    overlap with the answer: the likeliest spans alone would be mostly numbers and names.
    """
    device, flat = scores.device, scores.flatten(1)
    top, places = flat.topk(considered := min(flat.shape[1], _CONSIDERED_PER_PIVOT * max(counts)))
    limits = _CONSIDERED_PER_PIVOT * torch.tensor(counts).to(device, non_blocking=True)
    usable = (top > -math.inf) & (torch.arange(considered, device=device) < limits[:, None])
    probability = top.float().exp() * usable
    first, length = places // scores.shape[2], places % scores.shape[2] + 1
    rows = max(1, _PAIRS_AT_A_TIME[device.type] // considered**2)
    parts = (each.float().split(rows) for each in (first, length, probability))  # floats are quicker than int64
    expected = torch.cat(list(map(_expected_overlap, *parts)))
    order = expected.masked_fill(~usable, -1).argsort(descending=True, stable=True)
    first, last, probability = (each.gather(1, order) for each in (first, first + length - 1, probability))
    return Ranking(first, last, probability, usable.sum(1))


def _expected_overlap(first: Tensor, length: Tensor, probability: Tensor) -> Tensor:
    """Of each span with the others, as F1 to the power 1.5. A higher power is nearer to ranking by probability."""
    stop = first + length
    shared = stop[..., None].minimum(stop[:, None]).sub_(first[..., None].maximum(first[:, None])).clamp_(min=0)
    f1 = shared.div_(length[..., None] / 2 + length[:, None] / 2)
    return (f1.sqrt().mul_(f1) @ probability[..., None]).squeeze(-1)


def propose_runs(logits: Tensor, window: Window, text: str, count: int) -> list[Pivot]:
    """Eq. 3's pivot may be discontinuous. Each run of its words within a sentence is a span, ranked by its mean g.

    If the pivot is empty, the likeliest word stands in for it.
    """
    scored = word_probabilities(logits, window)
    runs = groupby(scored, key=lambda word: (word[1] > 0.5, window.sentences[word[0][0]]))
    spans = [
        ((run[0][0][0], run[-1][0][1]), sum(g for _, g in run) / len(run))
        for run in (list(run) for (inside, _), run in runs if inside)
    ]
    ranked = sorted(spans or scored, key=lambda span: -span[1])
    return list(islice(_distinct(ranked, window, text), count if spans else 1))


def take_answers(answers: Iterable[AnswerSpan], window: Window, text: str, count: int) -> list[Pivot]:
    spans = ((window.span_of(answer.start, answer.end), answer.probability) for answer in answers)
    return list(islice(_distinct(((span, sure) for span, sure in spans if span), window, text), count))


def word_probabilities(logits: Tensor, window: Window) -> list[tuple[Span, float]]:
    """Each word's g: the mean over its tokens."""
    g = logits.sigmoid().tolist()
    return [((first, last), sum(g[first : last + 1]) / (last + 1 - first)) for first, last in window.words()]


def _distinct(ranked: Iterable[tuple[Span, float]], window: Window, text: str) -> Iterator[Pivot]:
    taken, said = bytearray(len(text)), set()  # 1 at each character of an answer
    for (first, last), probability in ranked:
        start, end = window.word_starts[first], window.word_ends[last]
        if 1 in taken[start:end] or not (characters := balanced(text, start, end)):
            continue
        start, end = characters
        if 1 in taken[start:end] or end - start > MAX_ANSWER_CHARACTERS:
            continue
        if (answer := tuple(words(text[start:end]))) and answer not in said:
            taken[start:end] = b"\1" * (end - start)
            said.add(answer)
            yield Pivot((first, last), start, end, probability)


def balanced(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The span, widened to take in a bracket or quotation mark whose partner it holds; None if that is further off."""
    for left, right in _BRACKETS:
        span = text[start:end]
        open_count = span.count(left) % 2 if left == right else span.count(left) - span.count(right)
        if open_count == 1 and text[end : end + 1] == right:
            end += 1
        elif open_count == (1 if left == right else -1) and text[:start].endswith(left):
            start -= 1
        elif open_count:
            return None
    return start, end
