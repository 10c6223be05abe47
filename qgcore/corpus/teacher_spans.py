"""A teacher's label for one question, and its column in a corpus. This file loads without Arrow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

COLUMN = "teacher_spans"


class WeightedSpan(NamedTuple):
    """Characters [start, end) of a context, and the probability that they are the answer.

    A span is in characters so that the teacher's tokenizer may differ from its student's.
    """

    start: int
    end: int
    probability: float


SoftLabel = tuple[WeightedSpan, ...]  # the likeliest span comes first; empty if there is no label


def from_row(row: Mapping[str, Any]) -> SoftLabel:
    """Read the label of a corpus's row. An older corpus lacks the column."""
    return tuple(WeightedSpan(**span) for span in row.get(COLUMN) or ())


def to_cell(label: SoftLabel) -> list[dict[str, Any]] | None:
    """Convert a label to its cell in a corpus, which is null if there is no label."""
    return [span._asdict() for span in label] or None
