"""From the predictor's scores to a paragraph's answers."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from torch import Tensor

from qgcore.pivot.windows import Span, Window
from qgcore.text import words

_CONSIDERED_PER_PIVOT = 64
_BRACKETS = (("(", ")"), ("[", "]"), ("“", "”"), ('"', '"'))


class Pivot(NamedTuple):
    span: Span
    start: int  # characters of the paragraph
    end: int
    probability: float


def propose(scores: Tensor, window: Window, text: str, count: int) -> list[Pivot]:
    """The `count` likeliest spans that neither overlap nor say the same. `scores` is [first token, length - 1]."""
    top, places = scores.flatten().topk(min(scores.numel(), _CONSIDERED_PER_PIVOT * count))
    ranked = (
        ((place // scores.shape[1], sum(divmod(place, scores.shape[1]))), math.exp(score))
        for score, place in zip(top.tolist(), places.tolist(), strict=True)
        if score > -math.inf
    )
    return list(islice(_distinct(ranked, window, text), count))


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


def word_probabilities(logits: Tensor, window: Window) -> list[tuple[Span, float]]:
    """Each word's g: the mean over its tokens."""
    g = logits.sigmoid().tolist()
    return [((first, last), sum(g[first : last + 1]) / (last + 1 - first)) for first, last in window.words()]


def _distinct(ranked: Iterable[tuple[Span, float]], window: Window, text: str) -> Iterator[Pivot]:
    taken: list[tuple[int, int]] = []
    said = set()
    for (first, last), probability in ranked:
        if not (characters := balanced(text, window.word_starts[first], window.word_ends[last])):
            continue
        start, end = characters
        answer = tuple(words(text[start:end]))
        if answer and answer not in said and all(end <= other[0] or other[1] <= start for other in taken):
            taken.append(characters)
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
