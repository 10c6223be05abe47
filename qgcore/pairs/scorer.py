"""The second seam: whatever adds named scores to candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from qgcore.pairs.candidate import Candidate
from qgcore.storage import hub


class Scorer(Protocol):
    """Scoring changes nothing in it, so a process's threads can share one."""

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        """Each one's scores by name, less any that cannot be had."""


@dataclass(frozen=True)
class ScorerSpec:
    """A kind of scorer, before it is loaded."""

    name: str  # its key in the recipe, and the setting that names its model
    scores: Mapping[str, str]  # what each of its scores means
    model: str  # the default
    load: Callable[[hub.ModelRef, str], Scorer]  # given its model and a device's name
    help: str | None = None  # of the setting; None if the user has no choice of model
    pin: Callable[[str, str | None], hub.ModelRef] = hub.pin
    downloads: Callable[[hub.ModelRef], list[hub.ModelRef]] = lambda model: [model]
    version: int = 1  # raised when the same model would give other scores
