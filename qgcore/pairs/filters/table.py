"""The filter table. Flags, config keys, the recipe, `export`'s thresholds and the report's legend derive from it."""

from collections.abc import Collection

from qgcore.pairs.candidate import ANSWERABLE
from qgcore.pairs.filters.easy import EASY
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.filters.quality import QUALITY
from qgcore.pairs.filters.round_trip import ROUND_TRIP
from qgcore.pairs.filters.standalone import STANDALONE
from qgcore.pairs.filters.unsure import UNSURE
from qgcore.pairs.filters.wording import DUPLICATE, GIVEN_AWAY, MALFORMED, UNUSABLE_REASONS
from qgcore.pairs.scorer import ScorerSpec

# In the order in which they judge.
FILTERS: list[Filter] = [MALFORMED, GIVEN_AWAY, EASY, ROUND_TRIP, UNSURE, STANDALONE, QUALITY, DUPLICATE]


def filters(names: Collection[str] | None = None) -> list[Filter]:
    """Those that are named, or all."""
    return [one for one in FILTERS if names is None or one.name in names]


def default_names() -> tuple[str, ...]:
    return tuple(one.name for one in FILTERS if one.by_default)


def scorers(names: Collection[str] | None = None) -> dict[str, ScorerSpec]:
    """Those that the named filters need, or all, by their own names."""
    return {one.scorer.name: one.scorer for one in filters(names) if one.scorer}


def thresholds(names: Collection[str] | None = None) -> dict[str, Threshold]:
    """Of the named filters, or of all, by setting."""
    return {one.threshold.setting: one.threshold for one in filters(names) if one.threshold}


def score_meanings() -> dict[str, str]:
    """Every score, in the order in which a corpus stores them: the writer's own come first."""
    ordered = sorted(scorers().values(), key=lambda scorer: scorer is not UNSURE.scorer)
    return {name: meaning for scorer in ordered for name, meaning in scorer.scores.items()}


def reason_meanings() -> dict[str, str]:
    filtered = {reason: meaning for one in FILTERS for reason, meaning in one.reasons.items()}
    return UNUSABLE_REASONS | filtered | {ANSWERABLE: "It was made to be unanswerable, and the verifier answers it"}
