"""Finding an answer whose offset was counted otherwise than in the Python characters of its context."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import regex

UNKNOWN = -1  # the offset of an answer that is given as text alone

_SLACK_CHARACTERS = 3  # labelling tools trim an answer or tidy its context, and keep the offset

# Two of these in a row are within one word. Chinese has no spaces, and Korean joins a particle to its word.
_JOINING = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hangul}]"
_WITHIN_WORD = regex.compile(rf"(?<={_JOINING}){_JOINING}")
# Arabic and Hebrew join an article, a conjunction or a preposition to the start of a word.
_AFTER_PREFIX = regex.compile(r"(?<=\b(?:[وف]?[بكل]?(?:ال|ل)?|ו?[שכ]?[בכלמ]?ה?))[\p{Arabic}\p{Hebrew}\d]")

# What a tool may have counted in place of the text before an answer, and in which units.
_NORMALISERS: tuple[Callable[[str], str], ...] = (
    str,
    str.lstrip,
    lambda text: text.replace("\r", ""),
    lambda text: text.replace("\r", "").replace("\n", "\r\n"),
    lambda text: re.sub(r"\s+", " ", text).lstrip(),
)
_LENGTHS: tuple[Callable[[str], int], ...] = (len, lambda text: len(text.encode("utf-16-le")) // 2)


def parse_offset(value: Any) -> int:
    """Read an offset, or raise ValueError. Tables that pass through pandas or a spreadsheet give 19.0 or "19"."""
    return UNKNOWN if value is None else int(str(value).removesuffix(".0"))


def is_at(context: str, text: str, start: int) -> bool:
    """Tell whether an answer is where its offset says."""
    return start >= 0 and bool(text.strip()) and context.startswith(text, start)


def occurrences(context: str, text: str, *, whole_words: bool = False, ignore_case: bool = False) -> dict[int, str]:
    """Map each offset of a text to the context's spelling of it, since nobody types no-break spaces or line ends."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    matches = re.finditer(f"(?=({pattern}))", context, re.IGNORECASE if ignore_case else 0)
    spellings = {match.start(): match[1] for match in matches if match[1]}
    if not whole_words:
        return spellings
    return {
        start: spelling for start, spelling in spellings.items() if _is_whole(context, start, start + len(spelling))
    }


def _is_whole(context: str, start: int, end: int) -> bool:
    """Tell whether a span neither starts nor ends within a word."""
    starts_word = not _WITHIN_WORD.match(context, start) or _AFTER_PREFIX.match(context, start)
    return bool(starts_word) and not _WITHIN_WORD.match(context, end)


def repair(context: str, text: str, start: int) -> tuple[str, int]:
    """Return the answer as its context has it, if exactly one occurrence fits the offset, or else unchanged."""
    if is_at(context, text, start):
        return text, start
    spellings = occurrences(context, text)
    if start == UNKNOWN:
        fitting = set(occurrences(context, text, whole_words=True) or spellings)
    else:
        nearby = {offset for offset in spellings if abs(offset - start) <= _SLACK_CHARACTERS}
        fitting = _explained_offsets(context, text, start, list(spellings)) or nearby
    if len(fitting) != 1:
        return text, start
    (offset,) = fitting
    return spellings[offset], offset


def _explained_offsets(context: str, text: str, start: int, offsets: list[int]) -> set[int]:
    """Return the offsets that some way of counting would have given as `start`."""

    def as_counted(normalise: Callable[[str], str], length: Callable[[str], int], offset: int) -> int:
        return length(normalise(context[:offset]))

    padding = len(text) - len(text.lstrip())
    fitting = {len(context) - len(context[start:].lstrip())} & set(offsets)  # it points at the space before
    for normalise, length, given in product(_NORMALISERS, _LENGTHS, {start, start + padding}):
        key = partial(as_counted, normalise, length)
        fitting.update(offsets[bisect_left(offsets, given, key=key) : bisect_right(offsets, given, key=key)])
    return fitting
