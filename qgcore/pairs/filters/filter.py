"""What a filter is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qgcore.errors import require_share
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.scorer import ScorerSpec


@dataclass(frozen=True)
class Threshold:
    """The least score that passes."""

    setting: str  # its config key, and with hyphens its flag
    score: str
    help: str
    default: float | None = None
    # A default that depends on the models, given the recipe's `generation`. With no default at all, any score passes.
    default_for: Callable[[Mapping[str, Any]], float | None] = lambda _: None
    require: Callable[..., None] = require_share


@dataclass(frozen=True)
class Filter:
    """It rejects a candidate under its own name if the score is below its threshold, or for what `check` returns."""

    name: str
    reasons: Mapping[str, str]  # what each of those that it gives means
    scorer: ScorerSpec | None = None
    threshold: Threshold | None = None
    check: Callable[[Candidate, Sequence[Candidate]], str | None] | None = None  # also given those kept before it
    by_default: bool = True
    strict: bool = True  # whether its settings are refused while it is off

    def reason(self, candidate: Candidate, limits: Mapping[str, float | None], kept: Sequence[Candidate]) -> str | None:
        if self.threshold and (least := limits[self.threshold.setting]) is not None:
            score = candidate.scores.get(self.threshold.score)
            if score is None or score < least:
                return self.name
        return self.check(candidate, kept) if self.check else None
