"""What a reader's answer says of a candidate: a better cut of its answer, and the features that are calibrated."""

import math
from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import TYPE_CHECKING

from qgcore.metrics.answers import agreement
from qgcore.metrics.copying import content_words, splices
from qgcore.pairs.candidate import Candidate
from qgcore.paragraph import Span
from qgcore.text import sentence_starts

if TYPE_CHECKING:
    from qgcore.reader.prediction import Prediction

READER_FEATURES = ("agreement", "confidence", "splices")  # any reader gives these
MARGIN_FEATURES = ("margin", "low_margin", "mended")  # only one that has learnt to abstain
WRITER_FEATURES = ("question", "author")  # only a question that the pivot model wrote
SENTENCE_FEATURES = ("sentence_length", "answer_length", "repeats")  # they make up for reading only a sentence

_MENDING_LEAD = 2.0  # in logits: the reader finds its own cut over seven times as likely
_LEAST_MARGIN, _BEND, _MOST_MARGIN = -15.0, 8.0, 20.0
_LEAST_QUESTION_SCORE, _MOST_SPLICES, _MOST_REPEATS = -2.0, 4, 2
_MOST_SENTENCE_CHARACTERS, _MOST_ANSWER_CHARACTERS = 600, 200
_AUTHORS = frozenset({"reviewer", "writer"})  # they stand for a text's "I", and a reader doubts them


def answer_sentence(candidate: Candidate) -> Span:
    """The characters of the sentence that holds the answer, or of all those that it touches."""
    bounds = _sentence_bounds(candidate.paragraph.text)
    return bounds[bisect_right(bounds, candidate.start) - 1], bounds[bisect_left(bounds, candidate.end)]


@lru_cache(maxsize=2048)  # a GPU's batch of paragraphs, which are split for the reader and again for the features
def _sentence_bounds(text: str) -> tuple[int, ...]:
    return *sentence_starts(text), len(text)


def repaired_span(candidate: Candidate, read: "Prediction") -> tuple[int, int] | None:
    """The reader's span, if it is the same answer with other ends, and the reader is much surer of it."""
    start, end = read.start, read.start + len(read.text)
    overlaps = start < candidate.end and candidate.start < end
    is_sure = read.logit > max(read.no_answer_logit, read.given_logit + _MENDING_LEAD)
    return (start, end) if overlaps and is_sure and agreement(candidate.answer, read.text) < 1 else None


def bounded(margin: float) -> float:
    return min(max(margin, _LEAST_MARGIN), _MOST_MARGIN)


def features(candidate: Candidate, read: "Prediction", *, mended: bool) -> dict[str, float]:
    """Each is bounded to the range that the calibration has seen."""
    margin = bounded((read.logit if mended else read.given_logit) - read.no_answer_logit)
    (start, end), content = answer_sentence(candidate), content_words(candidate.question)
    return {
        "agreement": agreement(candidate.answer, read.text),
        "confidence": read.confidence,
        "margin": margin,
        "low_margin": min(margin, _BEND),  # beside `margin`, it lets the fitted line bend there
        "mended": float(mended),
        "splices": min(splices(candidate.question, candidate.paragraph.text), _MOST_SPLICES),
        "question": max(candidate.scores.get("question", _LEAST_QUESTION_SCORE), _LEAST_QUESTION_SCORE),
        "author": float(not _AUTHORS.isdisjoint(content)),
        "sentence_length": math.log1p(min(end - start, _MOST_SENTENCE_CHARACTERS)),
        "answer_length": math.log1p(min(len(candidate.answer), _MOST_ANSWER_CHARACTERS)),
        "repeats": min(len(content) - len(set(content)), _MOST_REPEATS),
    }
