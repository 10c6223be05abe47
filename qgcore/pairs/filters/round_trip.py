"""The round trip: a reader, given the question, must find the same answer."""

from collections.abc import Sequence

from qgcore.metrics.answers import answer_tokens, token_f1
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.scorer import ScorerSpec
from qgcore.reader.settings import DEFAULT_READER
from qgcore.storage.hub import ModelRef

MIN_ROUND_TRIP = 0.8


def agreement(answer: str, read: str) -> float:
    return 1.0 if answer == read else token_f1(answer_tokens(read), answer_tokens(answer))


class ReaderScorer:
    def __init__(self, model: ModelRef, device: str) -> None:
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.device import choose

        self._reader = load_reader(model, choose(device, allow_int8=True))

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        from qgcore.reader.prediction import predict

        answers = predict(self._reader, [(candidate.question, candidate.paragraph.text) for candidate in candidates])
        return [
            {"round_trip": agreement(candidate.answer, read.text), "reader_confidence": read.confidence}
            for candidate, read in zip(candidates, answers, strict=True)
        ]


ROUND_TRIP = Filter(
    "round_trip",
    {"round_trip": "A reader, given the question, found another answer"},
    ScorerSpec(
        "reader",
        {
            "round_trip": "The word overlap (F1, 0 to 1) between the answer and a reader's answer to the question",
            "reader_confidence": "The probability that this reader gave to its own answer",
        },
        model=DEFAULT_READER,
        load=ReaderScorer,
        help="the round trip's reader: a folder, or NAME or NAME@REVISION on the hub",
    ),
    Threshold("min_round_trip", "round_trip", "the least F1 of the reader's answer, 0 to 1", MIN_ROUND_TRIP),
    strict=False,
)
