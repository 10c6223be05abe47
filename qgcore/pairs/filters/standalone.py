"""Questions that make sense only beside their paragraph, as the gate judges them."""

from collections.abc import Sequence

from qgcore.datasets.queries import Query
from qgcore.errors import InputError
from qgcore.gate import metadata
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.scorer import ScorerSpec
from qgcore.storage import hub


class GateScorer:
    def __init__(self, model: hub.ModelRef, device: str, _: object) -> None:
        from qgcore.gate.model import Gate
        from qgcore.runtime.devices import choose

        self._gate = Gate(model.name, choose(device))

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        return [{"standalone": score} for score in self._gate.scores([Query(one.question) for one in candidates])]


def _pin(name: str, _: str | None) -> hub.ModelRef:
    if metadata.read_metadata(name).uses_passages:
        raise InputError(f"{name}: was trained with passages, which a pair lacks; use another gate")
    return hub.pin_folder(name, metadata.folder_of(name))


def _encoder(model: hub.ModelRef) -> list[hub.ModelRef]:
    encoder = metadata.read_metadata(model.name).encoder
    return [encoder] if encoder else []


STANDALONE = Filter(
    "standalone",
    {"standalone": "The question makes sense only beside its paragraph"},
    ScorerSpec(
        "gate",
        {"standalone": "The gate's probability that the question makes sense without its paragraph"},
        model=hub.SHIPPED_NAME,
        load=GateScorer,
        help=f"the standalone filter's gate: `{metadata.PAIRS_NAME}`, or a folder of `gate train` (default: shipped)",
        pin=_pin,
        downloads=_encoder,
    ),
    Threshold(
        "min_standalone",
        "standalone",
        "the least score of the gate, 0 to 1 (default: the gate's own)",
        default_for=lambda recipe: metadata.read_metadata(recipe["gate"]["name"]).threshold,
    ),
    by_default=False,
)
