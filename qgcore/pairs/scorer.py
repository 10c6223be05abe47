"""The second seam: whatever adds named scores to candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from qgcore.pairs.candidate import Candidate
from qgcore.storage import hub


class Scorer(Protocol):
    """Scoring changes nothing in it, so a process's threads can share one."""

    def score(self, candidates: Sequence[Candidate]) -> list[dict[str, float]]:
        """Each one's scores by name, less any that cannot be had."""


@dataclass(frozen=True)
class ScorerSpec:
    """A kind of scorer, before it is loaded."""

    name: str  # its key in the recipe, and usually the setting that names its model
    scores: Mapping[str, str]  # what each of its scores means
    model: str  # the default
    load: Callable[[hub.ModelRef, str, Mapping[str, Any]], Scorer]  # given its model, a device and the recipe
    help: str | None = None  # of the setting; None if it has none of its own
    pin: Callable[[str, str | None], hub.ModelRef] = hub.pin
    downloads: Callable[[hub.ModelRef], list[hub.ModelRef]] = lambda model: [model]
    version: int = 1  # raised when the same model would give other scores
    setting: str | None = None  # another scorer's, if that names this one's model too
