"""Sorting scored candidates into kept and rejected. It needs no model, so stored ones can be judged again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from qgcore.errors import InputError
from qgcore.pairs.candidate import ANSWERABLE, Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.wording import MALFORMED, malformed, unusable

# A recipe has these even where their filters are off, or it would not equal that of a corpus already stored.
_ALWAYS_RECORDED = dict.fromkeys(("min_round_trip", "min_question_score", "min_standalone"))


def is_answered(unanswerable: Candidate) -> bool:
    """Whether the verifier prefers some answer to none."""
    return unanswerable.scores["reader_margin"] > 0


@dataclass(frozen=True)
class Selection:
    """The filters that are on, and their thresholds by setting."""

    filters: tuple[str, ...]
    thresholds: Mapping[str, float | None]
    unanswerable: float = 0.0  # the share of the kept rows that are to have no answer

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        if unknown := set(recipe["filters"]) - {one.name for one in table.filters()}:
            raise InputError(f"the corpus was built with a filter that this release lacks, {min(unknown)}; upgrade it")
        thresholds = {name: recipe[name] for name in table.thresholds(recipe["filters"])}
        return cls(tuple(recipe["filters"]), thresholds, recipe.get("unanswerable", 0.0))

    def recipe(self) -> dict[str, Any]:
        names = [one.name for one in table.filters(self.filters)]
        share = {"unanswerable": self.unanswerable} if self.unanswerable else {}
        return {"filters": names, **_ALWAYS_RECORDED, **self.thresholds, **share}

    def unanswerable_wanted(self, answerable: int) -> int:
        return round(answerable * self.unanswerable / (1 - self.unanswerable))

    @property
    def scores_malformed(self) -> bool:
        return MALFORMED.name not in self.filters

    def is_worth_scoring(self, candidate: Candidate) -> bool:
        """Every candidate that some thresholds would keep is scored, so that they can change with no inference."""
        return candidate.has_answer and not unusable(candidate) and (self.scores_malformed or not malformed(candidate))

    def judge(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """One paragraph's, in the order of their answers, each with the first reason to reject it, or None."""
        filters = table.filters(self.filters)
        kept: list[Candidate] = []
        judged = []
        # Of two that ask the same, the one with the likelier answer stays.
        for candidate in sorted(candidates, key=lambda one: (-one.scores.get("pivot", 0), one.start, one.question)):
            if not candidate.has_answer:
                judged.append(replace(candidate, reason=ANSWERABLE if is_answered(candidate) else None))
                continue
            reasons = (one.reason(candidate, self.thresholds, kept) for one in filters)
            reason = unusable(candidate) or next(filter(None, reasons), None)
            judged.append(replace(candidate, reason=reason))
            if reason is None:
                kept.append(candidate)
        return sorted(judged, key=lambda one: (not one.has_answer, one.start))
