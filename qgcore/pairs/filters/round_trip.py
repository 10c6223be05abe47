"""The round trip: a reader, given the question, must find the same answer."""

from collections.abc import Sequence

from qgcore.metrics.answers import agreement
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.scorer import ScorerSpec
from qgcore.reader.settings import DEFAULT_READER, DEFAULT_VERIFIER
from qgcore.storage.hub import ModelRef

_MIN_ROUND_TRIP = 0.8


class ReaderScorer:
    def __init__(self, model: ModelRef, device: str, _: object) -> None:
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.devices import choose

        self._reader = load_reader(model, choose(device, allow_int8=True))

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        from qgcore.reader.prediction import predict

        answers = predict(self._reader, [(candidate.question, candidate.paragraph.text) for candidate in candidates])
        return [
            {"round_trip": agreement(candidate.answer, read.text), "reader_confidence": read.confidence}
            for candidate, read in zip(candidates, answers, strict=True)
        ]


READER = ScorerSpec(
    "reader",
    {
        "round_trip": "The word overlap (F1, 0 to 1) between the answer and a reader's answer to the question",
        "reader_confidence": "The probability that this reader gave to its own answer",
    },
    model=DEFAULT_READER,
    load=ReaderScorer,
    help="the reader that checks each pair: a folder, or NAME or NAME@REVISION on the hub "
    f"(default: {DEFAULT_VERIFIER}; without the quality filter, {DEFAULT_READER})",
)
ROUND_TRIP = Filter(
    "round_trip",
    {"round_trip": "A reader, given the question, found another answer"},
    READER,
    Threshold(
        "min_round_trip",
        "round_trip",
        f"the least F1 of the reader's answer, 0 to 1 (default: none; without the quality filter, {_MIN_ROUND_TRIP})",
        default_for=lambda recipe: None if recipe.get("verifier") else _MIN_ROUND_TRIP,
    ),
    strict=False,
)
