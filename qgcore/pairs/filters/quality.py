"""The quality filter, which weighs all the evidence about a pair.

A reader that can abstain, called the verifier, answers the question. Features of its answer and of the question go into
a logistic regression that was fitted on labelled pairs, which gives the probability that the pair is good.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from qgcore.metrics.answers import agreement
from qgcore.metrics.copying import content_words, overlap, splices
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.pairs.filters.foreign import SERVER_ROUND_TRIP
from qgcore.pairs.filters.round_trip import READER
from qgcore.pairs.writer import has_given_answers, has_pivot_questions
from qgcore.paragraph import Span
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage.hub import DEFAULT_REVISIONS, ModelRef

if TYPE_CHECKING:
    from qgcore.reader.prediction import Prediction

MIN_QUALITY = 0.8
MIN_QUALITY_OF_OTHERS = 0.5  # the score is too low for good questions that reword their paragraph, as people's do
CALIBRATION_FILE = Path(__file__).with_name("calibration.json")  # written by labels/fit_quality.py

READER_FEATURES = ("agreement", "confidence", "splices")  # any reader gives these
MARGIN_FEATURES = ("margin", "low_margin", "mended")  # only a reader that has learnt to abstain gives these
WRITER_FEATURES = ("question", "author")  # only for a question that the pivot model wrote
SENTENCE_FEATURES = ("sentence_length", "answer_length", "repeats")  # they make up for reading only a sentence

_REPAIR_LEAD = 2.0  # in logits: the reader finds its own span over seven times as likely
_MARGIN_BEND = 8.0
_AUTHOR_WORDS = frozenset({"reviewer", "writer"})  # they stand for a text's "I", and a reader doubts them
# Each feature is clipped to the range that the calibration has seen.
_MIN_MARGIN = -15.0
_MAX_MARGIN = 20.0
_MIN_QUESTION_SCORE = -2.0
_MAX_SPLICES = 4
_MAX_REPEATS = 2
_MAX_SENTENCE_CHARACTERS = 600
_MAX_ANSWER_CHARACTERS = 200


@dataclass(frozen=True)
class Calibration:
    """A logistic regression from a candidate's features to the probability that it is good."""

    bias: float
    weights: Mapping[str, float]

    def probability(self, features: Mapping[str, float]) -> float:
        logit = self.bias + sum(weight * features[name] for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-logit))


def calibration_name(*, abstains: bool, own_questions: bool) -> str:
    """Name the regression for a case. Each case has its own, over the features that it can trust."""
    return f"{'verifier' if abstains else 'any reader'}, {'own' if own_questions else 'any'} questions"


def is_calibrated(recipe: Recipe) -> bool:
    """Tell whether the verifier is the one whose margins were fitted. Each reader's margins have their own scale."""
    return recipe["verifier"]["revision"] == DEFAULT_REVISIONS[DEFAULT_VERIFIER]


class Verifier:
    """The quality filter's scorer."""

    def __init__(self, model: ModelRef, device: str, recipe: Recipe) -> None:
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.devices import choose

        self._reader = load_reader(model, choose(device, allow_int8=True))
        abstains = is_calibrated(recipe)
        own_questions = has_pivot_questions(recipe)
        self._repairs_spans = abstains and not has_given_answers(recipe)
        # The pivot model asks about the answer's sentence. Another writer's evidence may lie anywhere.
        self._reads_sentence = abstains and own_questions
        calibrations = json.loads(CALIBRATION_FILE.read_text(encoding="utf-8"))
        name = calibration_name(abstains=abstains, own_questions=own_questions)
        self._calibration = Calibration(**calibrations[name])

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Score each candidate. Where pivotqa chose the answer and cut it badly, the copy has the reader's span."""
        # A repair must not make two candidates the same.
        taken = {(pair.question, pair.paragraph.text, (pair.start, pair.end)) for pair in candidates}
        scored = []
        for candidate, prediction in zip(candidates, self._predict(candidates), strict=True):
            may_repair = self._repairs_spans and not candidate.paragraph.answers
            span = _repaired_span(candidate, prediction) if may_repair else None
            repaired = False
            if span and (candidate.question, candidate.paragraph.text, span) not in taken:
                taken.add((candidate.question, candidate.paragraph.text, span))
                candidate = replace(candidate, start=span[0], end=span[1])
                repaired = True
            features = compute_features(candidate, prediction, repaired=repaired)
            scored.append(
                candidate.with_scores(
                    round_trip=features["agreement"],
                    reader_confidence=features["confidence"],
                    reader_margin=features["margin"],
                    mended=features["mended"],
                    overlap=overlap(candidate.question, candidate.paragraph.text),
                    quality=self._calibration.probability(features),
                )
            )
        return scored

    def margins(self, questions: Sequence[tuple[str, str]]) -> list[float]:
        """For each question and paragraph, tell by how many logits the reader prefers some answer to none."""
        from qgcore.reader.prediction import predict

        return [_clip_margin(prediction.margin) for prediction in predict(self._reader, questions)]

    def _predict(self, candidates: Sequence[Candidate]) -> list["Prediction"]:
        """Answer each question from its answer's sentence or its whole paragraph, with offsets into the paragraph."""
        from qgcore.pivot.model.casing import restore_case
        from qgcore.reader.prediction import predict

        questions = []
        spans = []
        offsets = []
        for candidate in candidates:
            start, end = candidate.sentence_span if self._reads_sentence else (0, None)
            text = restore_case(candidate.paragraph.text, self._reader.tokenizer)
            questions.append((candidate.question, text[start:end].rstrip()))
            spans.append((candidate.start - start, candidate.end - start))
            offsets.append(start)
        predictions = predict(self._reader, questions, spans=spans)
        return [
            prediction._replace(start=prediction.start + offset)
            for prediction, offset in zip(predictions, offsets, strict=True)
        ]


def compute_features(candidate: Candidate, prediction: "Prediction", *, repaired: bool) -> dict[str, float]:
    """Compute every feature that a calibration may weigh, from a candidate and the verifier's answer to it."""
    answer_logit = prediction.logit if repaired else prediction.given_logit
    margin = _clip_margin(answer_logit - prediction.no_answer_logit)
    sentence_start, sentence_end = candidate.sentence_span
    content = content_words(candidate.question)
    return {
        "agreement": agreement(candidate.answer, prediction.text),
        "confidence": prediction.confidence,
        "margin": margin,
        "low_margin": min(margin, _MARGIN_BEND),  # beside `margin`, it lets the fitted line bend there
        "mended": float(repaired),
        "splices": min(splices(candidate.question, candidate.paragraph.text), _MAX_SPLICES),
        "question": max(candidate.scores.get("question", _MIN_QUESTION_SCORE), _MIN_QUESTION_SCORE),
        "author": float(not _AUTHOR_WORDS.isdisjoint(content)),
        "sentence_length": math.log1p(min(sentence_end - sentence_start, _MAX_SENTENCE_CHARACTERS)),
        "answer_length": math.log1p(min(len(candidate.answer), _MAX_ANSWER_CHARACTERS)),
        "repeats": min(len(content) - len(set(content)), _MAX_REPEATS),
    }


def _repaired_span(candidate: Candidate, prediction: "Prediction") -> Span | None:
    """Return the reader's span, if it is the same answer with other ends and the reader is much surer of it."""
    start = prediction.start
    end = start + len(prediction.text)
    overlaps = start < candidate.end and candidate.start < end
    is_sure = prediction.logit > max(prediction.no_answer_logit, prediction.given_logit + _REPAIR_LEAD)
    return (start, end) if overlaps and is_sure and agreement(candidate.answer, prediction.text) < 1 else None


def _clip_margin(margin: float) -> float:
    return min(max(margin, _MIN_MARGIN), _MAX_MARGIN)


def _default_threshold(recipe: Recipe) -> float:
    return MIN_QUALITY if has_pivot_questions(recipe) else MIN_QUALITY_OF_OTHERS


QUALITY = Filter(
    "quality",
    {"quality": "The pair is too unlikely to be good: it may misstate the paragraph, or have a wrong answer"},
    ScorerSpec(
        "verifier",
        {
            **READER.scores,
            "reader_margin": "By how many logits this reader prefers the answer to no answer, from -15 to 20",
            "mended": "1 if the answer's ends were moved to those that this reader found, and otherwise 0",
            "overlap": "The share of the question's content words that the paragraph holds",
            "quality": "The probability that the pair is good, calibrated on model-labelled pairs",
        },
        model=DEFAULT_VERIFIER,
        load=Verifier,
        setting=READER.setting,
        version=4,
    ),
    Threshold("min_quality", "quality", _default_threshold, foreign_score=SERVER_ROUND_TRIP),
    by_default=True,
)
