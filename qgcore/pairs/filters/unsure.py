"""Questions that the generator doubts. They often misstate the paragraph, and a reader answers them anyway."""

from collections.abc import Mapping, Sequence
from typing import Any

from qgcore.errors import require_log_probability
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.scorer import ScorerSpec
from qgcore.pivot import metadata
from qgcore.pivot.settings import Decoding
from qgcore.storage import hub

_SHIPPED_MIN_QUESTION_SCORE = -0.6


class GeneratorScorer:
    """For questions that the generator did not write. Its own come with these scores."""

    def __init__(self, model: hub.ModelRef, device: str, _: object) -> None:
        from qgcore.pivot.checkpoints import load_model
        from qgcore.runtime.devices import choose

        self._model = load_model(metadata.folder_of(model.name)).place(choose(device, allow_int8=True), merge=True)

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        from qgcore.pivot.decode.scoring import score_questions

        pairs = [(one.paragraph.text, one.start, one.end, one.question) for one in candidates]
        return [
            {name: score for name, score in zip(("pivot", "question"), found, strict=True) if score is not None}
            for found in score_questions(self._model, pairs, Decoding.length_penalty)
        ]


def _backbone(model: hub.ModelRef) -> list[hub.ModelRef]:
    backbone = metadata.read_metadata(metadata.folder_of(model.name)).backbone
    return [backbone] if backbone else []


def _default(recipe: Mapping[str, Any]) -> float | None:
    """Each generator's scores have a scale of their own, and it scores others' questions far below its own."""
    is_shipped = (recipe.get("model") or {}).get("name") == hub.SHIPPED_NAME
    return _SHIPPED_MIN_QUESTION_SCORE if is_shipped and not recipe.get("verifier") else None


UNSURE = Filter(
    "unsure",
    {"unsure": "The generator doubted the question; such ones often misstate the paragraph"},
    ScorerSpec(
        "generator",
        {
            "pivot": "The probability that the generator, or the tagger, gave to the answer",
            "question": "The generator's log-probability of the question, scaled by its length; nearer 0 is surer",
        },
        model=hub.SHIPPED_NAME,
        load=GeneratorScorer,
        pin=lambda name, _: hub.pin_folder(name, metadata.folder_of(name)),
        downloads=_backbone,
    ),
    Threshold(
        "min_question_score",
        "question",
        "the least question score (default: none; without the quality filter, "
        f"{_SHIPPED_MIN_QUESTION_SCORE} for the shipped model's own questions)",
        default_for=_default,
        require=require_log_probability,
    ),
)
