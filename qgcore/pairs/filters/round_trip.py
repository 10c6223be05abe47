"""The round trip: a reader, given the question, must find the same answer."""

from collections.abc import Sequence

from qgcore.metrics.answers import agreement
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.pairs.filters.foreign import SERVER_ROUND_TRIP
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage.hub import ModelRef

MIN_ROUND_TRIP = 0.8


class ReaderScorer:
    """A reader that answers each question from its paragraph. It does not run where the quality filter's does."""

    def __init__(self, model: ModelRef, device: str, _recipe: Recipe) -> None:
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.devices import choose

        self._reader = load_reader(model, choose(device, allow_int8=True))

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        from qgcore.reader.prediction import predict

        questions = [(candidate.question, candidate.paragraph.text) for candidate in candidates]
        return [
            candidate.with_scores(
                round_trip=agreement(candidate.answer, prediction.text), reader_confidence=prediction.confidence
            )
            for candidate, prediction in zip(candidates, predict(self._reader, questions), strict=True)
        ]


READER = ScorerSpec(
    "reader",
    {
        "round_trip": "The word overlap (F1, 0 to 1) between the answer and a reader's answer to the question",
        "reader_confidence": "The probability that this reader gave to its own answer",
    },
    model=DEFAULT_VERIFIER,
    load=ReaderScorer,
    setting="reader",
)
ROUND_TRIP = Filter(
    "round_trip",
    {"round_trip": "A reader, given the question, found another answer"},
    READER,
    Threshold("min_round_trip", "round_trip", MIN_ROUND_TRIP, foreign_score=SERVER_ROUND_TRIP),
)
