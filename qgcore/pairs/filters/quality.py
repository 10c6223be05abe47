"""The one filter that weighs all the evidence: a verifier's reading of the question, and the generator's own score."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qgcore.metrics.copying import overlap
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.filters.round_trip import READER
from qgcore.pairs.quality import evidence
from qgcore.pairs.quality.calibration import load_calibration
from qgcore.pairs.scorer import ScorerSpec
from qgcore.pairs.writer import GIVEN_ANSWERS
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage.hub import DEFAULT_REVISIONS, ModelRef

if TYPE_CHECKING:
    from qgcore.reader.prediction import Prediction

_MIN_QUALITY = 0.8
_MIN_QUALITY_OF_OTHERS = 0.5  # the score is too low for good questions that reword their paragraph, as people's do


def is_calibrated(recipe: Mapping[str, Any]) -> bool:
    """Whether the verifier is the one whose margins were fitted. Each reader's have a scale of their own."""
    return recipe["verifier"]["revision"] == DEFAULT_REVISIONS[DEFAULT_VERIFIER]


class Verifier:
    def __init__(self, model: ModelRef, device: str, recipe: Mapping[str, Any]) -> None:
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.devices import choose

        self._reader, self._abstains = load_reader(model, choose(device, allow_int8=True)), is_calibrated(recipe)
        self._mends = self._abstains and not GIVEN_ANSWERS.items() <= recipe.items()
        own_questions = bool(recipe.get("model"))
        self._calibration = load_calibration(abstains=self._abstains, own_questions=own_questions)
        # The pivot model asks about the answer's sentence. Another writer's evidence may lie anywhere.
        self._reads_sentence = self._abstains and own_questions

    def read(self, candidates: Sequence[Candidate]) -> list["Prediction"]:
        """The reader's answers, from the answer's sentence or the whole paragraph, by the paragraph's characters."""
        from qgcore.reader.prediction import predict

        asked, spans, shifts = [], [], []
        for one in candidates:
            start, end = evidence.answer_sentence(one) if self._reads_sentence else (0, None)
            asked.append((one.question, one.paragraph.text[start:end].rstrip()))
            spans.append((one.start - start, one.end - start))
            shifts.append(start)
        found = predict(self._reader, asked, spans=spans)
        return [read._replace(start=read.start + shift) for read, shift in zip(found, shifts, strict=True)]

    def margins(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each question, by how many logits the reader prefers some answer from all of its paragraph to none."""
        from qgcore.reader.prediction import predict

        return [evidence.bounded(read.margin) for read in predict(self._reader, pairs)]

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        """It also mends the span of an answer that it finds badly cut, unless the user gave the answers."""
        asked = [(candidate.question, candidate.paragraph.text) for candidate in candidates]
        spans = [(candidate.start, candidate.end) for candidate in candidates]
        taken, scores = set(zip(asked, spans, strict=True)), []  # mending must not make two candidates the same
        for candidate, pair, read in zip(candidates, asked, self.read(candidates), strict=True):
            cut = evidence.repaired_span(candidate, read) if self._mends else None
            mended = False
            if cut and (pair, cut) not in taken:
                (candidate.start, candidate.end), mended = cut, True
                taken.add((pair, cut))
            features = evidence.features(candidate, read, mended=mended)
            scores.append(
                {
                    "round_trip": features["agreement"],
                    "reader_confidence": features["confidence"],
                    "reader_margin": features["margin"],
                    "mended": features["mended"],
                    "overlap": overlap(*pair),
                    "quality": self._calibration.probability(features),
                }
            )
        return scores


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
        version=4,
        setting=READER.name,
    ),
    Threshold(
        "min_quality",
        "quality",
        "the least probability that a pair is good; lower it for more pairs "
        f"(default: {_MIN_QUALITY}; for others' questions, {_MIN_QUALITY_OF_OTHERS})",
        default_for=lambda recipe: _MIN_QUALITY if recipe.get("model") else _MIN_QUALITY_OF_OTHERS,
    ),
)
