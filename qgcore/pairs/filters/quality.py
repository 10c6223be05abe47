"""The quality filter, which estimates the probability that a pair is good.

The default verifier was trained on labelled pairs to judge them. Any other reader only answers the question. Either
way, a logistic regression turns the result into a probability.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qgcore.metrics.answers import agreement
from qgcore.metrics.copying import content_words, overlap, splices
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.pairs.filters.foreign import SERVER_ROUND_TRIP
from qgcore.pairs.filters.round_trip import READER
from qgcore.pairs.writer import has_given_answers, has_pivot_questions, has_standalone_questions
from qgcore.paragraph import Span
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage.hub import DEFAULT_REVISIONS, SHIPPED_NAME, ModelRef
from qgcore.verifier.evidence import Evidence, find_evidence

if TYPE_CHECKING:
    from qgcore.reader.model import Reader
    from qgcore.reader.prediction import Prediction

MIN_QUALITY = 0.85
MIN_QUALITY_OF_SHIPPED = 0.9  # the default generator asks more questions, so only its surest need stay
MIN_QUALITY_OF_STANDALONE = 0.8  # the gate then removes more of the faulty ones
MIN_QUALITY_OF_OTHERS = 0.35  # the score is too low for good questions that reword their paragraph, as people's do
CALIBRATION_FILE = Path(__file__).with_name("calibration.json")  # written by labels/fit_quality.py

_VERIFIER_VERSION = 5
_OTHER_READERS_VERSION = 4
_REPAIR_LEAD = 2.0  # in logits: the reader finds its own span over seven times as likely
_AUTHOR_WORDS = frozenset({"reviewer", "writer"})  # they stand for a text's "I", and a reader doubts them
# Each feature is clipped to the range that the calibration has seen.
_MIN_MARGIN = -15.0
_MAX_MARGIN = 20.0
_MIN_LOG_ODDS = -10.0
_MIN_OVERLAP = 0.5  # a reworded question gets the benefit of the doubt, and an unrelated one gets no more of it
_MIN_QUESTION_SCORE = -2.0
_MAX_SPLICES = 4


@dataclass(frozen=True)
class Calibration:
    """A logistic regression from a candidate's features to the probability that it is good."""

    bias: float
    weights: Mapping[str, float]

    def probability(self, features: Mapping[str, float]) -> float:
        logit = self.bias + sum(weight * features[name] for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-logit))


def calibration_name(*, is_default: bool, own_questions: bool) -> str:
    """Name the regression for a case. Each case has its own, over the features that it can trust."""
    return f"{'verifier' if is_default else 'any reader'}, {'own' if own_questions else 'any'} questions"


def is_calibrated(recipe: Recipe) -> bool:
    """Tell whether the reader is the one that the shipped verifier adapts."""
    return recipe["verifier"]["revision"] == DEFAULT_REVISIONS[DEFAULT_VERIFIER]


class Assessment(NamedTuple):
    """A candidate as it is to be stored, with what a model made of it."""

    candidate: Candidate
    prediction: "Prediction"
    features: dict[str, float]  # for the calibration
    overlap: float
    repaired: bool = False


class Verifier:
    """The quality filter's scorer."""

    def __init__(self, model: ModelRef, device: str, recipe: Recipe) -> None:
        from qgcore.runtime.devices import choose
        from qgcore.verifier.model import VerifierModel

        self._source = model
        self._hardware = choose(device, allow_int8=True)
        self._model = VerifierModel(model, self._hardware) if is_calibrated(recipe) else None
        self._tokenizer = (self._model.reader if self._model else self._plain_reader).tokenizer
        self._repairs_spans = not has_given_answers(recipe)
        calibrations = json.loads(CALIBRATION_FILE.read_text(encoding="utf-8"))
        name = calibration_name(is_default=bool(self._model), own_questions=has_pivot_questions(recipe))
        self._calibration = Calibration(**calibrations[name])

    @cached_property
    def _plain_reader(self) -> "Reader":
        """The reader without the adapter, which was not trained on whole paragraphs."""
        from qgcore.reader.prediction import load_reader

        return load_reader(self._source, self._hardware)

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Score each candidate. Where pivotqa chose the answer and cut it badly, the copy has the verifier's span."""
        return [self._with_scores(assessment) for assessment in self.assess(candidates)]

    def assess(self, candidates: Sequence[Candidate]) -> list[Assessment]:
        """Run the model on each candidate."""
        from qgcore.pivot.model.casing import restore_case

        texts = [restore_case(candidate.paragraph.text, self._tokenizer) for candidate in candidates]
        return self._judge(candidates, texts) if self._model else self._answer(candidates, texts)

    def margins(self, questions: Sequence[tuple[str, str]]) -> list[float]:
        """For each question and paragraph, tell by how many logits the reader prefers some answer to none."""
        from qgcore.reader.prediction import predict

        return [_clip_margin(prediction.margin) for prediction in predict(self._plain_reader, questions)]

    def _judge(self, candidates: Sequence[Candidate], texts: Sequence[str]) -> list[Assessment]:
        assert self._model
        pairs = [
            (pair.question, find_evidence(pair.paragraph.title, text, pair.question, (pair.start, pair.end)))
            for pair, text in zip(candidates, texts, strict=True)
        ]
        # A repair must not make two candidates the same.
        taken = {(pair.question, pair.paragraph.text, (pair.start, pair.end)) for pair in candidates}
        assessments = []
        for candidate, (_, evidence), judgement in zip(candidates, pairs, self._model.judge(pairs), strict=True):
            may_repair = self._repairs_spans and not candidate.paragraph.answers
            span = _repaired_span(candidate, evidence, judgement.prediction) if may_repair else None
            repaired = False
            if span and (candidate.question, candidate.paragraph.text, span) not in taken:
                taken.add((candidate.question, candidate.paragraph.text, span))
                candidate = replace(candidate, start=span[0], end=span[1])
                repaired = True
            log_odds = judgement.log_odds_if_repaired if repaired else judgement.log_odds
            shared = overlap(candidate.question, candidate.paragraph.text)
            features = {
                "log_odds": max(log_odds, _MIN_LOG_ODDS),
                "overlap": max(shared, _MIN_OVERLAP),
                "question": _question_score(candidate),
            }
            assessments.append(Assessment(candidate, judgement.prediction, features, shared, repaired))
        return assessments

    def _answer(self, candidates: Sequence[Candidate], texts: Sequence[str]) -> list[Assessment]:
        from qgcore.reader.prediction import predict

        questions = [(candidate.question, text.rstrip()) for candidate, text in zip(candidates, texts, strict=True)]
        predictions = predict(self._plain_reader, questions, spans=[(pair.start, pair.end) for pair in candidates])
        assessments = []
        for candidate, prediction in zip(candidates, predictions, strict=True):
            features = {
                "agreement": agreement(candidate.answer, prediction.text),
                "confidence": prediction.confidence,
                "splices": min(splices(candidate.question, candidate.paragraph.text), _MAX_SPLICES),
                "question": _question_score(candidate),
                "author": float(not _AUTHOR_WORDS.isdisjoint(content_words(candidate.question))),
            }
            shared = overlap(candidate.question, candidate.paragraph.text)
            assessments.append(Assessment(candidate, prediction, features, shared))
        return assessments

    def _with_scores(self, assessment: Assessment) -> Candidate:
        candidate, prediction, features, shared, repaired = assessment
        answer_logit = prediction.logit if repaired else prediction.given_logit
        return candidate.with_scores(
            round_trip=agreement(candidate.answer, prediction.text),
            reader_confidence=prediction.confidence,
            reader_margin=_clip_margin(answer_logit - prediction.no_answer_logit),
            mended=float(repaired),
            overlap=shared,
            quality=self._calibration.probability(features),
        )


def _question_score(candidate: Candidate) -> float:
    return max(candidate.scores.get("question", _MIN_QUESTION_SCORE), _MIN_QUESTION_SCORE)


def _repaired_span(candidate: Candidate, evidence: Evidence, prediction: "Prediction") -> Span | None:
    """Return the verifier's span, if it is the same answer with other ends and the verifier is much surer of it."""
    start = prediction.start
    end = start + len(prediction.text)
    overlaps = start < evidence.answer[1] and evidence.answer[0] < end
    is_one_piece = evidence.sentence[0] <= start and end <= evidence.sentence[1]
    is_sure = prediction.logit > max(prediction.no_answer_logit, prediction.given_logit + _REPAIR_LEAD)
    if not (overlaps and is_one_piece and is_sure and agreement(candidate.answer, prediction.text) < 1):
        return None
    shift = candidate.start - evidence.answer[0]
    return start + shift, end + shift


def _clip_margin(margin: float) -> float:
    return min(max(margin, _MIN_MARGIN), _MAX_MARGIN)


def _version(model: ModelRef) -> int:
    return _VERIFIER_VERSION if model.revision == DEFAULT_REVISIONS[DEFAULT_VERIFIER] else _OTHER_READERS_VERSION


def _default_threshold(recipe: Recipe) -> float:
    if not has_pivot_questions(recipe):
        return MIN_QUALITY_OF_OTHERS
    if has_standalone_questions(recipe):
        return MIN_QUALITY_OF_STANDALONE
    return MIN_QUALITY_OF_SHIPPED if recipe["model"]["name"] == SHIPPED_NAME else MIN_QUALITY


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
        version=_version,
    ),
    Threshold("min_quality", "quality", _default_threshold, foreign_score=SERVER_ROUND_TRIP),
    by_default=True,
)
