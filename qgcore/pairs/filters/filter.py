"""What a filter is made of: a check of the wording, or a scorer and a threshold on one of its scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.foreign import FOREIGN
from qgcore.storage import hub

Recipe = Mapping[str, Any]  # the `generation` part of a corpus's recipe


class Scorer(Protocol):
    """A loaded model that scores candidates. It keeps no state between calls, so threads can share one."""

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return a scored copy of each candidate, as `Candidate.with_scores` makes one."""


@dataclass(frozen=True)
class ScorerSpec:
    """A kind of scorer, before it is loaded."""

    name: str  # its key in the recipe
    scores: Mapping[str, str]  # the meaning of each score that it gives
    model: str  # the default
    load: Callable[[hub.ModelRef, str, Recipe], Scorer]  # takes the model, a device's name and the recipe
    setting: str | None = None  # the setting by which users name another model
    pin: Callable[[str, str | None], hub.ModelRef] = hub.pin  # takes a model's name and a preferred revision
    downloads: Callable[[hub.ModelRef], list[hub.ModelRef]] = lambda model: [model]
    version: Callable[[hub.ModelRef], int] = lambda _: 1  # raised when that same model would give other scores


@dataclass(frozen=True)
class Threshold:
    """The lowest value of a score that passes."""

    setting: str  # its field in `qgcore.pairs.settings.Thresholds`
    score: str
    default: float | Callable[[Recipe], float]
    foreign_score: str | None = None  # it stands in for a pair that the scorer left out for its language

    def admits(self, candidate: Candidate, minimum: float) -> bool:
        """Tell whether a candidate passes. One without the score fails, unless it was left out for its language."""
        score = candidate.scores.get(self.score)
        if score is None and self.foreign_score:
            score = candidate.scores.get(self.foreign_score)
        return FOREIGN in candidate.scores if score is None else score >= minimum

    def default_for(self, recipe: Recipe) -> float:
        """Give the default threshold, which may depend on the writer or the scorer's model."""
        return self.default(recipe) if callable(self.default) else self.default


@dataclass(frozen=True)
class Filter:
    """A rule that rejects candidates: under its own name if a score is too low, or for what `check` returns."""

    name: str
    reasons: Mapping[str, str]  # the meaning of each reason that it gives
    scorer: ScorerSpec | None = None
    threshold: Threshold | None = None
    # It takes a candidate, and those of the same paragraph that were kept before it.
    check: Callable[[Candidate, Sequence[Candidate]], str | None] | None = None
    by_default: bool = False

    def reason(self, candidate: Candidate, thresholds: Mapping[str, float], kept: Sequence[Candidate]) -> str | None:
        """Return the reason to reject a candidate, or None if it passes."""
        if self.threshold and not self.threshold.admits(candidate, thresholds[self.threshold.setting]):
            return self.name
        return self.check(candidate, kept) if self.check else None
