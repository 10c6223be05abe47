"""The answers in a table's cell, and their places in the row's text."""

import ast
import json
import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from qgcore.datasets import offsets
from qgcore.paragraph import Span
from qgcore.text import MAX_ANSWER_CHARACTERS

# The outcomes, under which answers are counted.
FOUND = "found"
NOT_IN_TEXT = "not_in_text"
AMBIGUOUS = "ambiguous"
TOO_LONG = "too_long"
UNREADABLE = "unreadable"

_MAX_LITERAL_CHARACTERS = 100_000
_PARSE_ERRORS = RecursionError, MemoryError, SyntaxError, TypeError, ValueError


class LocatedAnswer(NamedTuple):
    """One of a cell's answers, and what came of looking for it."""

    text: str
    outcome: str
    span: Span | None = None  # in the row's text once that is stripped
    was_repaired: bool = False  # it was found, but not at its given offset


def locate_answers(cell: Any, text: str) -> list[LocatedAnswer]:
    """Look for each of a cell's answers in the row's text. One is found only if it has exactly one place."""
    try:
        given = list(_answers(_parse_cell(cell, text)))
    except _PARSE_ERRORS:
        return [LocatedAnswer(cell if isinstance(cell, str) else f"a {type(cell).__name__}", UNREADABLE)]
    return [_locate(text, answer, start) for answer, start in given]


def _locate(text: str, answer: str, given_start: int) -> LocatedAnswer:
    if len(answer.strip()) > MAX_ANSWER_CHARACTERS:
        return LocatedAnswer(answer, TOO_LONG)
    places = _places(text, answer, given_start)
    if len(places) != 1:
        return LocatedAnswer(answer, AMBIGUOUS if places else NOT_IN_TEXT)
    ((start, spelling),) = places.items()
    start -= len(text) - len(text.lstrip())
    was_repaired = given_start != offsets.UNKNOWN and not offsets.is_at(text, answer, given_start)
    return LocatedAnswer(answer, FOUND, (start, start + len(spelling)), was_repaired)


def _places(text: str, answer: str, given_start: int) -> dict[int, str]:
    """Find an answer's occurrences. An offset decides between them; without one, "5" is not found in "1950"."""
    if given_start != offsets.UNKNOWN:
        spelling, start = offsets.repair(text, answer, given_start)
        if offsets.is_at(text, spelling, start):
            return {start + len(spelling) - len(spelling.lstrip()): spelling.strip()}
    return offsets.occurrences(text, answer, whole_words=True)


def _parse_cell(cell: Any, text: str) -> Any:
    """Parse a list or object that a CSV holds as JSON, or as Python prints it. "[1]" is itself if the text has it."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    if cell.strip() in text and cell.strip() != "[]":
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        return ast.literal_eval(cell.strip()[:_MAX_LITERAL_CHARACTERS])


def _answers(value: Any) -> Iterator[tuple[str, int]]:
    """Yield the text and offset of each answer in a parsed cell."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _answers(item)
    elif not isinstance(value, dict):
        yield from _answer(value, None)
    elif "text" in value:
        fields = value["text"], value.get("answer_start")
        for answer, start in zip_longest(*(field if isinstance(field, list) else [field] for field in fields)):
            yield from _answer(answer, start)
    elif "answers" in value:  # one of SQuAD's `qas`
        yield from _answers(value["answers"])
    else:
        raise ValueError("no text")


def _answer(value: Any, start: Any) -> Iterator[tuple[str, int]]:
    """Yield one answer, or none for a missing value. A table makes a number of a year, and pandas a float."""
    if isinstance(value, list | dict | bytes):
        raise TypeError("no text")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if str(value).strip():
        yield str(value), offsets.parse_offset(start)
