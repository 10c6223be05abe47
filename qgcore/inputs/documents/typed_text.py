"""Recognise what authors type into a word processor in place of its styles: tables, lists and bibliographies."""

import re
from collections.abc import Iterable, Iterator

from qgcore.inputs.documents.blocks import BIBLIOGRAPHY_HEADING, NAMES, TEXTS, Block, ends_paragraph
from qgcore.text import count_words

_MIN_BROKEN_WORDS = 8  # a shorter paragraph with no full stop is a label
_MAX_CELL_WORDS = 8

_MARKER = re.compile(r"(?:[-*–•◦▪■●·]|\((?:\d{1,2}|[A-Za-z]|[ivx]{2,4})\)|[a-z][.)]) ")
_NUMBER = re.compile(r"(?:[A-Za-z]+ )?\W*(?:[\d.]+|[A-Za-z]|[IVXivx]+)?\W*|[^:]*:\s*")
_YEAR_OR_LINK = re.compile(r"\b(?:1[89]|20)\d\d[a-z]?\b|https?:|www\.|doi")


def is_table_row(line: str) -> bool:
    """Tell whether tabs divide a line into short cells. A tab after a number or a label makes no cell."""
    cells = [cell for cell in line.split("\t") if cell.strip()]
    if len(cells) < 2 or (len(cells) == 2 and _NUMBER.fullmatch(cells[0])):
        return False
    return all(count_words(cell) <= _MAX_CELL_WORDS for cell in cells) and not ends_paragraph(line.strip())


def without_marker(text: str) -> str | None:
    """Return an item without its typed bullet or letter, or None if the text has none."""
    marker = _MARKER.match(text)
    return text[marker.end() :] if marker else None


def with_captions(blocks: Iterable[Block]) -> Iterator[Block]:
    """Make a caption of a phrase that stands right under a picture or its number."""
    last_kind = ""
    for block in blocks:
        is_phrase = block.kind == "prose" and count_words(block.text) < _MIN_BROKEN_WORDS and block.text[-1].isalnum()
        yield Block("caption") if is_phrase and last_kind in ("figure", "caption") else block
        last_kind = block.kind


def without_bibliography(blocks: Iterable[Block]) -> Iterator[Block]:
    """Leave out the entries under a heading such as "References". Prose that cites nothing is kept."""
    is_in_list = False
    for block in blocks:
        name = block.text.lstrip("0123456789. ").rstrip(":")
        if BIBLIOGRAPHY_HEADING.fullmatch(name) and block.kind in ("heading", "prose"):
            is_in_list = True
            yield block._replace(kind="heading")
        elif is_in_list and block.kind in TEXTS and not _is_plain_prose(block.text):
            yield Block("bibliography")
        else:
            is_in_list = is_in_list and block.kind not in NAMES
            yield block


def _is_plain_prose(text: str) -> bool:
    words = text.split()
    small_words = sum(word.islower() for word in words)
    is_sentence = len(words) >= _MIN_BROKEN_WORDS and text[0].isupper() and ends_paragraph(text)
    return is_sentence and small_words > 0.7 * len(words) and not _YEAR_OR_LINK.search(text)


def join_broken(blocks: Iterable[Block]) -> list[Block]:
    """Join each paragraph that stops in mid-sentence to the one that goes on, as in a file converted from PDF."""
    joined: list[Block] = []
    broken = None  # the index of such a paragraph; only figures, tables and asides have followed it
    for block in blocks:
        if broken is not None and block.kind == "prose" and _goes_on(joined[broken].text, block.text):
            joined[broken] = joined[broken]._replace(text=f"{joined[broken].text} {block.text}")
            broken = broken if _is_broken(block.text) else None
            continue
        if block.kind == "prose" and count_words(block.text) >= _MIN_BROKEN_WORDS and _is_broken(block.text):
            broken = len(joined)
        elif block.kind in (*TEXTS, *NAMES, "formula", "code"):
            broken = None
        joined.append(block)
    return joined


def _is_broken(text: str) -> bool:
    return text[-1].isalnum() or text.endswith(",")


def _goes_on(broken: str, text: str) -> bool:
    is_dangling = broken.endswith((" and", " or", " of", " to", " in", " than", " the", " as"))
    return text[0].islower() or (text[0].isdigit() and is_dangling)
