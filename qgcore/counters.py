"""The one counting mechanism: each page, paragraph and pair is kept, or counted under a reason."""

from collections import Counter, defaultdict
from typing import Any, Self

MAX_EXAMPLES = 20
_MAX_ANSWER_EXAMPLES = 10_000  # the user has to fix each of them, but a table may have millions
# These name every case: the files of a folder that were not read, and what the user asked for in vain.
_UNLIMITED = ("pages/not_text", "pages/other_format", "pages/unreadable", "unmatched/titles", "unmatched/categories")


class Counters:
    """Counts by group and reason, such as pages/redirect, with the first few examples of each."""

    def __init__(self) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.examples: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, group: str, reason: str, count: int = 1, example: str | None = None) -> None:
        """Count `count` more cases. The example is kept even if the count is 0."""
        if count:
            self.counts[group][reason] += count
        if example is not None:
            self._keep_examples(f"{group}/{reason}", [example])

    def merge(self, stored: dict[str, Any]) -> Self:
        """Add the counts and examples that another instance's `to_json` returned."""
        for group, counts in stored["counts"].items():
            self.counts[group].update(counts)
        for key, examples in stored["examples"].items():
            self._keep_examples(key, examples)
        return self

    def to_json(self) -> dict[str, Any]:
        """Return the counts and the examples, with each group's commonest reason first."""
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
        limit = _MAX_ANSWER_EXAMPLES if key.startswith("answers/") else MAX_EXAMPLES
        kept.extend(examples if key in _UNLIMITED else examples[: limit - len(kept)])
