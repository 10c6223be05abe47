"""How well a pivot matches the gold answer (Eq. 14), over words."""

import random
from collections.abc import Sequence
from statistics import fmean

from qgcore.text import word_spans

Characters = tuple[int, int]


def marks(text: str, source: Characters, spans: Sequence[Characters]) -> list[bool]:
    """For each word of the stretch `source`, whether a span touches it."""
    words = [(source[0] + start, source[0] + end) for start, end in word_spans(text[slice(*source)])]
    return [any(start < last and first < end for first, last in spans) for start, end in words]


def pivot_scores(pivots: Sequence[Sequence[bool]], answers: Sequence[Sequence[bool]]) -> dict[str, float]:
    """Means over questions, in percent. An empty pivot scores 0."""
    rows = []
    for pivot, answer in zip(pivots, answers, strict=True):
        both = sum(z and a for z, a in zip(pivot, answer, strict=True))
        chosen, gold = max(1, sum(pivot)), max(1, sum(answer))
        rows.append((both / chosen, both / gold, 2 * both / (chosen + gold)))
    return {name: 100 * fmean(row[at] for row in rows) for at, name in enumerate(("precision", "recall", "f1"))}


def random_pivots(answers: Sequence[Sequence[bool]]) -> list[list[bool]]:
    """The paper's baseline: each word with probability 0.5."""
    rng = random.Random(0)
    return [[rng.random() < 0.5 for _ in answer] for answer in answers]
