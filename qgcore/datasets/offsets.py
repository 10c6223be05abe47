"""Finding an answer whose offset was counted otherwise than in the Python characters of its context."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import product

UNKNOWN = -1  # the offset of an answer that is given as text alone

_SLACK = 3  # characters; labelling tools trim an answer or tidy its context, and keep the offset

# What a tool may have counted in place of the text before an answer, and in which units.
_TEXTS: tuple[Callable[[str], str], ...] = (
    str,
    str.lstrip,
    lambda text: text.replace("\r", ""),
    lambda text: text.replace("\r", "").replace("\n", "\r\n"),
    lambda text: re.sub(r"\s+", " ", text).lstrip(),
)
_UNITS: tuple[Callable[[str], int], ...] = (len, lambda text: len(text.encode("utf-16-le")) // 2)


def is_at(context: str, text: str, start: int) -> bool:
    return start >= 0 and bool(text.strip()) and context.startswith(text, start)


def occurrences(context: str, text: str, *, whole_words: bool = False) -> dict[int, str]:
    """The context's own spelling at each offset, since nobody types its no-break spaces or line ends."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    pattern = rf"(?<!\w)(?=({pattern})(?!\w))" if whole_words else f"(?=({pattern}))"
    return {match.start(): match[1] for match in re.finditer(pattern, context) if match[1]}


def repair(context: str, text: str, start: int) -> tuple[str, int]:
    """The answer as its context has it, if exactly one occurrence fits the offset. Otherwise it stays as it is."""
    if is_at(context, text, start):
        return text, start
    found = occurrences(context, text)
    if start == UNKNOWN:
        fitting = set(occurrences(context, text, whole_words=True) or found)
    else:
        fitting = _explained(context, text, start, list(found)) or {at for at in found if abs(at - start) <= _SLACK}
    if len(fitting) != 1:
        return text, start
    (at,) = fitting
    return found[at], at


def _explained(context: str, text: str, start: int, places: list[int]) -> set[int]:
    """The places to which some way of counting gives this offset."""
    padding = len(text) - len(text.lstrip())
    fitting = {len(context) - len(context[start:].lstrip())} & set(places)  # it points at the space before
    for counted, length in product(_TEXTS, _UNITS):

        def offset(at: int) -> int:
            return length(counted(context[:at]))  # noqa: B023

        for given in {start, start + padding}:
            fitting.update(places[bisect_left(places, given, key=offset) : bisect_right(places, given, key=offset)])
    return fitting
