"""Read plain text, split at blank lines. Its headings and lists are recognised by their look."""

import re
from collections.abc import Iterator
from itertools import groupby

from qgcore.inputs.documents.blocks import Block, ends_paragraph
from qgcore.inputs.documents.wrapping import Unwrapper, less_bullet
from qgcore.text import count_words

_SHORT = "short"  # the kind of a lone short line, until its neighbours show what it is
_UNDERLINE = re.compile(r"[=~_*-]{3,}")
_MAX_HEADING_WORDS = 12
_MAX_LOWER_CASE_HEADING_WORDS = 5
_MAX_WRAP_WIDTH = 200  # a longer line was not wrapped, so it is a paragraph of its own


def read_blocks(text: str) -> Iterator[Block]:
    unwrapper = Unwrapper(text)
    blocks = [Block(kind, unwrapper.join(lines)) for kind, lines in _group_lines(text)]
    runs = [list(run) for _, run in groupby(blocks, lambda block: block.kind == _SHORT)]
    for run in runs:
        yield from _classify_short_lines(run, ends_file=run is runs[-1]) if run[0].kind == _SHORT else run


def _classify_short_lines(run: list[Block], *, ends_file: bool) -> Iterator[Block]:
    """Take one or two short lines before prose for headings, and more for a list, perhaps under a heading."""
    is_list = len(run) > 2
    for index, block in enumerate(run):
        may_be_heading = index == 0 or not is_list
        is_heading = len(run) == 1 or (may_be_heading and _looks_like_heading(block.text))
        if is_heading and (is_list or not ends_file):  # a heading needs text under it
            yield Block("heading", block.text)
        else:
            yield Block("item" if is_list else "prose", block.text)


def _looks_like_heading(text: str) -> bool:
    words = text.split()
    return len(words) <= _MAX_LOWER_CASE_HEADING_WORDS or not any(word[0].islower() for word in words if len(word) > 3)


def _group_lines(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the kind and the lines of each block."""
    kind = "prose"
    lines: list[str] = []
    for raw_line in [*text.splitlines(), ""]:
        line = " ".join(raw_line.split())
        is_underline = bool(_UNDERLINE.fullmatch(line))
        is_unwrapped = len(line) > _MAX_WRAP_WIDTH
        follows_short_line = kind == "prose" and len(lines) == 1 and _is_short(lines[0])
        may_open_item = not lines or kind == "item" or follows_short_line or ends_paragraph(lines[-1])
        item = less_bullet(line) if may_open_item else None

        if lines and (not line or is_underline or item or (follows_short_line and is_unwrapped)):
            if follows_short_line:
                kind = "heading" if is_underline else _SHORT
            yield kind, lines
            kind = "prose"
            lines = []
        if item:
            kind = "item"
            lines = [item]
        elif line and not is_underline:
            lines.append(line)
        if is_unwrapped and lines and ends_paragraph(line):
            yield kind, lines
            kind = "prose"
            lines = []


def _is_short(line: str) -> bool:
    return count_words(line) <= _MAX_HEADING_WORDS and not ends_paragraph(line)
