"""The answers in a table's cell, and their places in the row's text."""

import ast
import json
import math
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from qgcore.datasets import offsets
from qgcore.text import MAX_ANSWER_CHARACTERS

FOUND, MENDED = "found", "mended"
NOT_IN_TEXT, AMBIGUOUS, TOO_LONG, UNREADABLE = "not_in_text", "ambiguous", "too_long", "unreadable"

_MOST_PARSED_CHARACTERS = 100_000
_UNREADABLE = RecursionError, MemoryError, SyntaxError, TypeError, ValueError


def answer_spans(cell: Any, text: str, count: Callable[[str, str], None]) -> tuple[tuple[int, int], ...]:
    """Those that have one place in `text`, once it is stripped. `count` hears of each answer's outcome and words."""
    try:
        given = list(_answers(_parsed(cell, text)))
    except _UNREADABLE:
        count(UNREADABLE, cell if isinstance(cell, str) else f"a {type(cell).__name__}")
        return ()
    spans, stripped = [], len(text) - len(text.lstrip())
    for answer, start in given:
        places = _places(text, answer, start) if len(answer.strip()) <= MAX_ANSWER_CHARACTERS else None
        if places is None or len(places) != 1:
            count(TOO_LONG if places is None else AMBIGUOUS if places else NOT_IN_TEXT, answer)
            continue
        ((at, spelt),) = places.items()
        spans.append((at - stripped, at - stripped + len(spelt)))
        count(FOUND, answer)
        if start != offsets.UNKNOWN and not offsets.is_at(text, answer, start):
            count(MENDED, answer)
    return tuple(spans)


def _places(text: str, answer: str, start: int) -> dict[int, str]:
    """An offset decides between occurrences. Without one, "5" is not found in "1950"."""
    if start != offsets.UNKNOWN:
        spelt, at = offsets.repair(text, answer, start)
        if offsets.is_at(text, spelt, at):
            return {at + len(spelt) - len(spelt.lstrip()): spelt.strip()}
    return offsets.occurrences(text, answer, whole_words=True)


def _parsed(cell: Any, text: str) -> Any:
    """A CSV holds a list or an object as JSON, or as Python prints it. "[1]" is itself, if the text has it."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    if cell.strip() in text and cell.strip() != "[]":
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        return ast.literal_eval(cell.strip()[:_MOST_PARSED_CHARACTERS])


def _answers(value: Any) -> Iterator[tuple[str, int]]:
    """Each one's text and offset."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _answers(item)
    elif not isinstance(value, dict):
        yield from _answer(value, None)
    elif "text" in value:
        columns = (own if isinstance(own, list) else [own] for own in (value["text"], value.get("answer_start")))
        for answer, start in zip_longest(*columns):
            yield from _answer(answer, start)
    elif "answers" in value:  # one of SQuAD's `qas`
        yield from _answers(value["answers"])
    else:
        raise ValueError("no text")


def _answer(value: Any, start: Any) -> Iterator[tuple[str, int]]:
    """Nothing for a missing value. A table makes a number of a year, and pandas a float."""
    if isinstance(value, float):
        value = None if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, list | dict | bytes):
        raise TypeError("no text")
    if value is not None and str(value).strip():
        yield str(value), offsets.UNKNOWN if start is None else int(str(start).removesuffix(".0"))
