"""Cutting a large table into spans that give the paragraphs of a straight read.

A row's number and its position in its document depend on all the rows before it, so one pass counts them.
"""

from collections import Counter
from itertools import count, pairwise
from typing import NamedTuple

from qgcore.errors import InputError
from qgcore.inputs.rows import DocumentLengths, RowSpan, TableOptions, read_rows
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, Paragraph
from qgcore.progress import log
from qgcore.storage import files, parquet, text_files
from qgcore.storage.input_files import open_stored
from qgcore.storage.locations import compression

SPAN_BYTES = 32 << 20
_MAX_EARLIER_CHARACTERS = 20_000  # of the ids that a span carries; spans travel inside the job's graph
_BLOCK_BYTES = 1 << 16

SizedSpan = tuple[RowSpan, int]  # with its stored bytes


class _Edge(NamedTuple):
    position: int  # a byte or a row group
    bytes_before: int  # as stored; an estimate for Parquet


def plan_spans(url: str, text_column: str | None) -> list[SizedSpan]:
    """Return the spans of a table, or none if the file is small or must be read whole."""
    try:
        return _count_spans(url, TableOptions(text_column))
    except InputError:  # it may be in another encoding; if not, the worker that reads it whole names the fault
        return []


def _count_spans(url: str, options: TableOptions) -> list[SizedSpan]:
    edges = _edges(url)
    if len(edges) < 3:
        return []
    log.info("%s: counting its rows, to share them among workers", url)
    spans = []
    lengths = DocumentLengths()
    with_long_rows: set[str] = set()  # documents whose length is known only once those rows are cut into passages
    first_number = 1
    has_usable_row = False
    for start, end in pairwise(edges):
        numbers = count(first_number)
        documents: Counter[str] = Counter()
        uncounted = with_long_rows.copy()
        for row in read_rows(url, options, RowSpan(start.position, end.position), numbers):
            if isinstance(row.content, Paragraph):
                documents[row.content.document_id] += 1
                if len(row.content.text) > MAX_PARAGRAPH_CHARACTERS:
                    with_long_rows.add(row.content.document_id)
        has_usable_row = has_usable_row or bool(documents)
        del documents[""]  # such rows are known by their numbers
        earlier = lengths.add(documents)
        if sum(map(len, earlier)) > _MAX_EARLIER_CHARACTERS:
            log.info("%s: one worker reads it, since its documents' rows lie far apart; sort it by id or title", url)
            return []
        if not uncounted.isdisjoint(earlier):
            log.info("%s: one worker reads it, since a document goes on after a long row", url)
            return []
        span = RowSpan(start.position, end.position, first_number, tuple(sorted(earlier.items())))
        spans.append((span, end.bytes_before - start.bytes_before))
        first_number = next(numbers)
    return spans if has_usable_row else []


def _edges(url: str) -> list[_Edge]:
    suffix = files.suffix(url)
    if suffix == ".parquet":
        return _row_group_edges(url)
    if suffix in text_files.JSON_LINES and not compression(url):
        return [_Edge(offset, offset) for offset in _line_starts(url)]
    return []


def _line_starts(url: str) -> list[int]:
    """Return the start of a line about every SPAN_BYTES, and the file's size."""
    size = files.size(url)
    offsets = [0]
    with open_stored(url, _BLOCK_BYTES) as file:
        while file.seekable() and offsets[-1] + SPAN_BYTES < size:
            file.seek(offsets[-1] + SPAN_BYTES)
            piece = file.readline(_BLOCK_BYTES)
            while piece and not piece.endswith(b"\n"):
                piece = file.readline(_BLOCK_BYTES)
            offsets.append(file.tell())
    return offsets if offsets[-1] == size else [*offsets, size]


def _row_group_edges(url: str) -> list[_Edge]:
    with parquet.open_parquet(url) as file:
        group_bytes = [file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)]
    stored_bytes = files.size(url)
    total_bytes = sum(group_bytes)
    edges = [_Edge(0, 0)]
    bytes_so_far = bytes_at_edge = 0
    for next_group, size in enumerate(group_bytes[:-1], 1):
        bytes_so_far += size
        if bytes_so_far - bytes_at_edge >= SPAN_BYTES:
            edges.append(_Edge(next_group, stored_bytes * bytes_so_far // total_bytes))
            bytes_at_edge = bytes_so_far
    return [*edges, _Edge(len(group_bytes), stored_bytes)]
