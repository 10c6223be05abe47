"""From the predictor's scores to a paragraph's answers."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from torch import Tensor

from qgcore.pivot.model.windows import Span, Window
from qgcore.text import MAX_ANSWER_CHARACTERS, words

_CONSIDERED_PER_PIVOT = 64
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


def propose(scores: Tensor, window: Window, text: str, count: int) -> list[Pivot]:
    """The `count` best spans that neither overlap nor say the same. `scores` is [first token, length - 1].

    A phrase's probability is split among its possible ends, while a number's is not. So a span ranks by its expected
    overlap with the answer: the likeliest spans alone would be mostly numbers and names.
    """
    top, places = scores.flatten().topk(min(scores.numel(), _CONSIDERED_PER_PIVOT * count))
    places, probability = places[top > -math.inf], top[top > -math.inf].float().exp()
    first, length = (places // scores.shape[1]).float(), (places % scores.shape[1] + 1).float()  # quicker than int64
    stop = first + length
    shared = stop[:, None].minimum(stop).sub_(first[:, None].maximum(first)).clamp_(min=0)
    f1 = shared.div_(length[:, None] / 2 + length / 2)
    expected = f1.sqrt().mul_(f1) @ probability  # the power 1.5: a higher one is nearer to ranking by probability
    order = expected.argsort(descending=True, stable=True)
    spans = zip(first[order].int().tolist(), (stop - 1)[order].int().tolist(), strict=True)
    return list(islice(_distinct(zip(spans, probability[order].tolist(), strict=True), window, text), count))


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
    taken: list[tuple[int, int]] = []
    said = set()

    def free(start: int, end: int) -> bool:
        return all(end <= other[0] or other[1] <= start for other in taken)

    for (first, last), probability in ranked:
        start, end = window.word_starts[first], window.word_ends[last]
        if not (free(start, end) and (characters := balanced(text, start, end)) and free(*characters)):
            continue
        start, end = characters
        if end - start > MAX_ANSWER_CHARACTERS:
            continue
        if (answer := tuple(words(text[start:end]))) and answer not in said:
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
