"""Choosing how sure a reader must be before it answers."""

from collections.abc import Sequence

import numpy as np

from qgcore.datasets.squad import Question, read_questions
from qgcore.errors import InputError
from qgcore.metrics.answers import agreement
from qgcore.reader.model import Reader
from qgcore.reader.prediction import predict_all


def read_held_out(url: str) -> list[Question]:
    questions = read_questions(url)
    if len({bool(question.answers) for question in questions}) < 2:
        raise InputError(f"{url}: cannot choose a no-answer threshold; give both answerable and unanswerable questions")
    return questions


def choose_threshold(reader: Reader, questions: Sequence[Question]) -> float:
    """The least margin of an answer that gives the highest F1."""
    margins, gains = [], []
    for question, found in zip(questions, predict_all(reader, questions), strict=True):
        if found.text:
            margins.append(found.margin)
            gains.append(-max((agreement(answer.text, found.text) for answer in question.answers), default=-1))
    return best_cut(margins, gains) if margins else 0.0


def best_cut(margins: Sequence[float], gains: Sequence[float]) -> float:
    """Midway between two margins, where the gains of those below it have the greatest sum."""
    distinct, group = np.unique(margins, return_inverse=True)
    below = int(np.argmax([0, *np.bincount(group, gains).cumsum()]))
    edges = [distinct[0] - 2, *distinct, distinct[-1] + 2]
    return float(edges[below] + edges[below + 1]) / 2
