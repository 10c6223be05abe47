"""Questions that make sense only beside their paragraph, as the gate judges them."""

from collections.abc import Sequence

from qgcore.datasets.queries import Query
from qgcore.errors import InputError
from qgcore.gate import metadata
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.pairs.writer import has_standalone_questions
from qgcore.storage import hub

MIN_STANDALONE_OF_WRITTEN = 0.2  # most questions that were written to stand alone do, so less evidence is enough


class GateScorer:
    """The answerability gate, which reads each question without its paragraph."""

    def __init__(self, model: hub.ModelRef, device: str, _recipe: Recipe) -> None:
        from qgcore.gate.model import Gate
        from qgcore.runtime.devices import choose

        self._gate = Gate(model.name, choose(device))

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        scores = self._gate.scores([Query(candidate.question) for candidate in candidates])
        return [candidate.with_scores(standalone=score) for candidate, score in zip(candidates, scores, strict=True)]


def _pin_gate(name: str, _revision: str | None) -> hub.ModelRef:
    if metadata.read_metadata(name).uses_passages:
        raise InputError(f"{name}: was trained with passages, which a pair lacks; use another gate")
    return hub.pin_folder(name, metadata.folder_of(name))


def _list_downloads(model: hub.ModelRef) -> list[hub.ModelRef]:
    encoder = metadata.read_metadata(model.name).encoder
    return [encoder] if encoder else []


def _gate_threshold(recipe: Recipe) -> float:
    gate = recipe["gate"]["name"]
    if gate == metadata.PAIRS_NAME and has_standalone_questions(recipe):
        return MIN_STANDALONE_OF_WRITTEN
    return metadata.read_metadata(gate).threshold


STANDALONE = Filter(
    "standalone",
    {"standalone": "The question makes sense only beside its paragraph"},
    ScorerSpec(
        "gate",
        {"standalone": "The gate's probability that the question makes sense without its paragraph"},
        model=hub.SHIPPED_NAME,
        load=GateScorer,
        setting="gate",
        pin=_pin_gate,
        downloads=_list_downloads,
    ),
    Threshold("min_standalone", "standalone", _gate_threshold),
)
