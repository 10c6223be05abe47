"""The teacher as a scorer. It stores its likeliest spans with each question, for a reader to train on."""

from collections.abc import Sequence
from dataclasses import replace

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter, Recipe, ScorerSpec, Threshold
from qgcore.reader.settings import DEFAULT_TEACHER
from qgcore.storage.hub import ModelRef

MIN_TEACHER_MARGIN = 0.0


class Teacher:
    """A strong reader that labels each question from its whole paragraph. It never changes a pair's own answer."""

    def __init__(self, model: ModelRef, device: str, _recipe: Recipe) -> None:
        from qgcore.reader.teacher import load_teacher

        self._reader = load_teacher(model, device)

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        from qgcore.reader.teacher import label_questions

        questions = [(candidate.question.strip(), candidate.paragraph.text) for candidate in candidates]
        return [
            replace(candidate.with_scores(teacher_margin=margin), teacher_spans=label) if label else candidate
            for candidate, (label, margin) in zip(candidates, label_questions(self._reader, questions), strict=True)
        ]


TEACHER = ScorerSpec(
    "teacher",
    {"teacher_margin": "By how many logits the teacher prefers its own best answer to no answer"},
    model=DEFAULT_TEACHER,
    load=Teacher,
    setting="teacher",
)
ABSTAINED = Filter(
    "abstained",
    {"abstained": "The teacher prefers no answer to any span"},
    TEACHER,
    Threshold("min_teacher_margin", "teacher_margin", MIN_TEACHER_MARGIN),
)
