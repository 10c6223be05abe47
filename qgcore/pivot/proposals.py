"""From the span scorer's scores to a paragraph's answers."""

import math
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
    pivots: list[Pivot] = []
    said = set()
    for score, place in zip(top.tolist(), places.tolist(), strict=True):
        if len(pivots) == count or score == -math.inf:
            break
        first, extra = divmod(place, scores.shape[1])
        if not (characters := balanced(text, window.word_starts[first], window.word_ends[first + extra])):
            continue
        start, end = characters
        answer = tuple(words(text[start:end]))
        if answer and answer not in said and all(end <= other.start or other.end <= start for other in pivots):
            pivots.append(Pivot((first, first + extra), start, end, math.exp(score)))
            said.add(answer)
    return pivots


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
