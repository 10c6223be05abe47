"""The user's own paragraphs, as JSON Lines."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from qgcore import files
from qgcore.errors import InputError
from qgcore.records import Paragraph
from qgcore.tally import Tally

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can escape one; Parquet cannot store it


class _BadRow(Exception):
    pass


def read_paragraphs(url: str, tally: Tally) -> Iterator[Paragraph]:
    """A row has `text` (or `context`), and may have `title`, `id` and `url`. A bad row is counted, with its line."""
    problems: list[str] = []

    def report(line: int, cause: str) -> None:
        problems[1:] = [f"line {line}: {cause}"]
        tally.add("paragraphs", "bad_row", example=f"{url}, {problems[-1]}")

    positions: Counter[str] = Counter()
    for line, row in files.read_json_lines(url, report):
        try:
            text, title, own_id, link = _fields(row)
        except _BadRow as error:
            report(line, str(error))
            continue
        document = own_id or title or f"{os.path.basename(url)}:{line}"
        yield Paragraph(title, text, "", positions[document], document, None, link or None)
        positions[document] += 1
    if problems and not positions:
        raise InputError(f'{url}: has no usable row ({problems[0]}); write one {{"text": ..., "title": ...}} a line')


def _fields(row: Any) -> list[str]:
    if not isinstance(row, dict):
        raise _BadRow("not a JSON object")
    named = {key.strip().lower(): value for key, value in row.items() if value is not None}
    text = named.get("text", named.get("context"))
    if not isinstance(text, str) or not text.strip():
        raise _BadRow('no text in a "text" or "context" field')
    values = [text, *(str(named.get(key, "")) for key in ("title", "id", "url"))]
    if any(map(_HALF_A_CHARACTER.search, values)):
        raise _BadRow("half of a surrogate pair")
    return values
