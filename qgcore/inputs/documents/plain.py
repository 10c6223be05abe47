"""Plain text, split at blank lines. Its headings and lists are told by their look."""

import re
from collections.abc import Iterator
from itertools import groupby

from qgcore.inputs.documents.blocks import Block, ends_paragraph
from qgcore.inputs.documents.wrapping import Unwrapper, less_bullet
from qgcore.text import count_words

_UNDERLINE = re.compile(r"[=~_*-]{3,}")
_LONGEST_HEADING, _SHORT_HEADING = 12, 5  # words
_WIDEST_WRAP = 200  # characters; a longer line was not wrapped, so it is a paragraph of its own


def read_blocks(text: str) -> list[Block]:
    unwrapper = Unwrapper(text)
    found = [Block(kind, unwrapper.join(lines)) for kind, lines in _groups(text)]
    runs = [list(run) for _, run in groupby(found, lambda block: block.kind == "short")]
    return [block for run in runs for block in (_settled(run, run is runs[-1]) if run[0].kind == "short" else run)]


def _settled(run: list[Block], is_last: bool) -> Iterator[Block]:
    """Of short lines in a row, one or two before prose are headings. More are a list, perhaps under a heading."""
    for at, (_, text, _) in enumerate(run):
        is_heading = len(run) == 1 or ((at == 0 or len(run) == 2) and _looks_like_heading(text))
        has_text_under_it = not is_last or (at == 0 and len(run) > 2)
        yield Block("heading" if is_heading and has_text_under_it else "item" if len(run) > 2 else "prose", text)


def _looks_like_heading(text: str) -> bool:
    words = text.split()
    return len(words) <= _SHORT_HEADING or all(not word[0].islower() for word in words if len(word) > 3)


def _groups(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each block's kind and lines. One "short" line with no stop may be a heading."""
    kind, lines = "prose", list[str]()
    for line in [*(" ".join(line.split()) for line in text.splitlines()), ""]:
        is_rule, is_unwrapped = bool(_UNDERLINE.fullmatch(line)), len(line) > _WIDEST_WRAP
        is_short = kind == "prose" and len(lines) == 1 and _is_short(lines[0])
        may_open = not lines or kind == "item" or is_short or ends_paragraph(lines[-1])
        item = less_bullet(line) if may_open else None
        if lines and (not line or is_rule or item or (is_short and is_unwrapped)):
            yield ("heading" if is_rule else "short") if is_short else kind, lines
            kind, lines = "prose", []
        if item:
            kind, lines = "item", [item]
        elif line and not is_rule:
            lines.append(line)
        if is_unwrapped and lines and ends_paragraph(line):
            yield kind, lines
            kind, lines = "prose", []


def _is_short(line: str) -> bool:
    return count_words(line) <= _LONGEST_HEADING and not ends_paragraph(line)
