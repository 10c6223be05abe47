"""Sorting scored candidates into kept and rejected. It needs no model, so stored candidates can be judged again."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from qgcore.corpus.manifest import Manifest
from qgcore.errors import InputError
from qgcore.pairs.candidate import ANSWERABLE, Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.filter import Filter
from qgcore.pairs.filters.wording import EASY, MALFORMED, malformed, unusable
from qgcore.pairs.writer import StoredWriter

_OPTIONS = ("unanswerable", "purpose", "keep_all")  # a recipe has these only where they are set


@dataclass(frozen=True)
class Selection:
    """The filters that are on, with their thresholds by setting."""

    filters: tuple[str, ...]
    thresholds: Mapping[str, float]
    unanswerable: float = 0.0  # the share of the kept rows that are to have no answer
    purpose: str | None = None  # what the corpus is for, if not for people
    keep_all: bool = False  # whether it only labels a gold file, which loses no question, answer or text

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        """Restore a selection from the `selection` part of a corpus's recipe."""
        unknown = set(recipe["filters"]) - {filter_.name for filter_ in table.filters()}
        if unknown:
            raise InputError(f"the corpus was built with a filter that this release lacks, {min(unknown)}; upgrade it")
        thresholds = {name: recipe[name] for name in table.thresholds(recipe["filters"])}
        return cls(tuple(recipe["filters"]), thresholds, **{name: recipe[name] for name in _OPTIONS if name in recipe})

    def recipe(self) -> dict[str, Any]:
        """Describe it as a corpus's manifest records it."""
        recipe = {"filters": [filter_.name for filter_ in table.filters(self.filters)], **self.thresholds}
        return recipe | {name: getattr(self, name) for name in _OPTIONS if getattr(self, name)}

    @property
    def scores_malformed(self) -> bool:
        """Whether malformed questions are scored too, because no filter rejects them first."""
        return MALFORMED.name not in self.filters

    @property
    def skips_easy(self) -> bool:
        """Whether the questions that `easy` rejects go unscored. They are most of a teacher's work, for nothing."""
        return bool(self.purpose) and EASY.name in self.filters

    def is_worth_scoring(self, candidate: Candidate) -> bool:
        """Tell whether some thresholds would keep a candidate. Scoring all those lets thresholds change for free."""
        if not candidate.has_answer or self._unusable(candidate):
            return False
        if self.skips_easy and EASY.reason(candidate, self.thresholds, ()):
            return False
        return self.scores_malformed or not malformed(candidate)

    def judge(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Copy one paragraph's candidates, each with the first reason to reject it, in the order of their answers."""
        filters = table.filters(self.filters)
        kept: list[Candidate] = []
        judged = []
        # Of two candidates that ask the same, the one with the likelier answer stays.
        for candidate in sorted(candidates, key=lambda pair: (-pair.scores.get("pivot", 0), pair.start, pair.question)):
            reason = self._first_reason(candidate, filters, kept)
            if candidate.has_answer and not reason:
                kept.append(candidate)
            judged.append(replace(candidate, reason=reason))
        _number_repeats(judged)
        return sorted(judged, key=lambda pair: (not pair.has_answer, pair.start))

    def _first_reason(self, candidate: Candidate, filters: Sequence[Filter], kept: Sequence[Candidate]) -> str | None:
        """Find the reason to reject a candidate, if there is one. The filters judge only those with an answer."""
        if candidate.is_made_unanswerable:
            return ANSWERABLE if candidate.scores["reader_margin"] > 0 else None
        damage = self._unusable(candidate)
        if damage or not candidate.has_answer:
            return damage
        for filter_ in filters:
            reason = filter_.reason(candidate, self.thresholds, kept)
            if reason:
                return reason
        return None

    def _unusable(self, candidate: Candidate) -> str | None:
        return None if self.keep_all else unusable(candidate)


def _number_repeats(judged: Iterable[Candidate]) -> None:
    """Number the copies of each pair in the order in which a corpus stores them, so that each has its own id."""
    copies: Counter[tuple[int, int, str]] = Counter()
    for candidate in sorted(judged, key=lambda pair: bool(pair.reason)):
        key = (candidate.start, candidate.end, candidate.question)
        candidate.repeat = copies[key]
        copies[key] += 1


def stored_selection(folder: str, manifest: Manifest, thresholds: Mapping[str, float]) -> Selection:
    """Restore a corpus's selection with other thresholds, each of which turns its filter on.

    A threshold on a score that the corpus does not hold is refused.
    """
    generation = manifest["recipe"]["generation"]
    stored_scores = set(StoredWriter(generation).scores)
    for name, scorer in table.scorers().items():
        if name in generation:
            stored_scores.update(scorer.scores)
    selection = Selection.from_recipe(manifest["recipe"]["selection"])
    names = set(selection.filters)
    for filter_ in table.filters():
        if filter_.threshold and filter_.threshold.setting in thresholds:
            if filter_.threshold.score not in stored_scores:
                remedy = f"leave {filter_.threshold.setting} out, or give it to `rescore`"
                raise InputError(f"{folder}: was built without the {filter_.name} filter; {remedy}")
            names.add(filter_.name)
    return replace(selection, filters=tuple(sorted(names)), thresholds={**selection.thresholds, **thresholds})
