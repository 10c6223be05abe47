"""The list of all filters. The recipe, the stored scores, `export` and the report's legend derive from it."""

from collections.abc import Collection

from qgcore.pairs.candidate import ANSWERABLE
from qgcore.pairs.filters import foreign
from qgcore.pairs.filters.filter import Filter, ScorerSpec, Threshold
from qgcore.pairs.filters.quality import QUALITY
from qgcore.pairs.filters.round_trip import ROUND_TRIP
from qgcore.pairs.filters.self_reference import SELF_REFERENCE
from qgcore.pairs.filters.standalone import STANDALONE
from qgcore.pairs.filters.teacher import ABSTAINED
from qgcore.pairs.filters.unsure import GENERATOR, UNSURE
from qgcore.pairs.filters.wording import DUPLICATE, EASY, GIVEN_AWAY, MALFORMED, UNUSABLE_REASONS

# In the order in which they judge. DUPLICATE stays last, since it looks at what the others have kept.
FILTERS: list[Filter] = [
    MALFORMED,
    GIVEN_AWAY,
    SELF_REFERENCE,
    EASY,
    ROUND_TRIP,
    UNSURE,
    STANDALONE,
    QUALITY,
    ABSTAINED,
    DUPLICATE,
]


def filters(names: Collection[str] | None = None) -> list[Filter]:
    """List the named filters, or all of them, in the order in which they judge."""
    return [filter_ for filter_ in FILTERS if names is None or filter_.name in names]


def default_names() -> tuple[str, ...]:
    """Name the filters that are on by default."""
    return tuple(filter_.name for filter_ in FILTERS if filter_.by_default)


def scorers(names: Collection[str] | None = None) -> dict[str, ScorerSpec]:
    """Collect the scorers of the named filters, or of all, by the scorers' names."""
    return {filter_.scorer.name: filter_.scorer for filter_ in filters(names) if filter_.scorer}


def thresholds(names: Collection[str] | None = None) -> dict[str, Threshold]:
    """Collect the thresholds of the named filters, or of all, by their settings' names."""
    return {filter_.threshold.setting: filter_.threshold for filter_ in filters(names) if filter_.threshold}


def score_meanings() -> dict[str, str]:
    """Explain every score, in the order in which a corpus stores them. The writer's own come first."""
    all_scorers = (GENERATOR, *scorers().values())
    return {name: meaning for scorer in all_scorers for name, meaning in scorer.scores.items()} | foreign.SCORES


def reason_meanings() -> dict[str, str]:
    """Explain every reason for which a candidate may be rejected."""
    meanings = {reason: meaning for filter_ in FILTERS for reason, meaning in filter_.reasons.items()}
    return UNUSABLE_REASONS | meanings | {ANSWERABLE: "It was made to be unanswerable, and the verifier answers it"}
