"""The one counting mechanism: each page, paragraph and pair is kept or counted under a reason."""

from collections import Counter, defaultdict
from typing import Any, Self

MAX_EXAMPLES = 20
# The files of a folder that were not read, and what the user asked for in vain.
_ALL_NAMED = ("pages/not_text", "pages/other_format", "pages/unreadable", "unmatched/titles", "unmatched/categories")
_MOST_NAMED_ANSWERS = 10_000  # the user mends each, but a table may have millions


class Counters:
    """Counts by group and reason, such as pages/redirect, with the first few examples of each."""

    def __init__(self) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.examples: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, group: str, reason: str, count: int = 1, example: str | None = None) -> None:
        if count:
            self.counts[group][reason] += count
        if example is not None:
            self._keep_examples(f"{group}/{reason}", [example])

    def merge(self, stored: dict[str, Any]) -> Self:
        """Add what another counters's `to_json` gave."""
        for group, counts in stored["counts"].items():
            self.counts[group].update(counts)
        for key, examples in stored["examples"].items():
            self._keep_examples(key, examples)
        return self

    def to_json(self) -> dict[str, Any]:
        """Each group's reasons come commonest first."""
        return {
            "counts": {
                group: dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
                for group, counts in sorted(self.counts.items())
                if counts
            },
            "examples": dict(sorted(self.examples.items())),
        }

    def _keep_examples(self, key: str, examples: list[str]) -> None:
        kept = self.examples[key]
        most = _MOST_NAMED_ANSWERS if key.startswith("answers/") else MAX_EXAMPLES
        kept.extend(examples if key in _ALL_NAMED else examples[: most - len(kept)])
