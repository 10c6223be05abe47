"""Questions that the generator doubts. They often misstate the paragraph, and a reader answers them anyway."""

from collections.abc import Sequence

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.pivot import metadata
from qgcore.pivot.settings import Decoding
from qgcore.storage import hub

MIN_QUESTION_SCORE = -0.6  # chosen for the shipped generator's own questions


class GeneratorScorer:
    """The shipped generator, scoring questions that it did not write. Its own come with these scores."""

    def __init__(self, model: hub.ModelRef, device: str, _recipe: Recipe) -> None:
        from qgcore.pivot.checkpoints import load_model
        from qgcore.runtime.devices import choose

        self._model = load_model(metadata.folder_of(model.name)).place(choose(device, allow_int8=True), merge=True)

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        from qgcore.pivot.decode.scoring import score_questions

        pairs = [(pair.paragraph.text, pair.start, pair.end, pair.question) for pair in candidates]
        results = score_questions(self._model, pairs, Decoding.length_penalty)
        scored = []
        for candidate, result in zip(candidates, results, strict=True):
            scores = zip(GENERATOR.scores, result, strict=True)
            scored.append(candidate.with_scores(**{name: score for name, score in scores if score is not None}))
        return scored


def _list_downloads(model: hub.ModelRef) -> list[hub.ModelRef]:
    backbone = metadata.read_metadata(metadata.folder_of(model.name)).backbone
    return [backbone] if backbone else []


GENERATOR = ScorerSpec(
    "generator",
    {
        "pivot": "The probability that the generator, or the tagger, gave to the answer",
        "question": "The generator's log-probability of the question, scaled by its length; nearer 0 is surer",
    },
    model=hub.SHIPPED_NAME,
    load=GeneratorScorer,
    pin=lambda name, _revision: hub.pin_folder(name, metadata.folder_of(name)),
    downloads=_list_downloads,
)
UNSURE = Filter(
    "unsure",
    {"unsure": "The generator doubted the question; such ones often misstate the paragraph"},
    GENERATOR,
    Threshold("min_question_score", "question", MIN_QUESTION_SCORE),
)
