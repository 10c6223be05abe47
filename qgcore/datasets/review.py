"""The review sheet: pairs for people to mark and correct in a spreadsheet, which then load as gold questions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from qgcore.datasets.offsets import occurrences
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.redaction import redact_link
from qgcore.storage import tables

SUFFIXES = (".csv", ".tsv")

_COLUMNS = ("keep", "question", "answer", "context", "title", "id", "answer_start", "document_id", "url", "page")
# The heading of the marks, as people edit it: "Keep?", "keep (y/n)" or "Keep this row".
_KEEP_HEADING = re.compile(r"[\W_]*(?:to_)?keep(?:[\W_]+(?:y|n|yes|no|or|it|this|row|pair|true|false|\d+))*[\W_]*")
_OFFSET_DIGITS = 12


def sheet(pairs: Iterable[dict[str, Any]], mark: str = "") -> Iterator[bytes]:
    """Encode pairs as a review sheet, with `mark` in the keep column."""

    def rows() -> Iterator[Sequence[Any]]:
        yield _COLUMNS
        for pair in pairs:
            cells = pair | {
                "keep": mark,
                "answer": _wrap(pair["answers"]["text"][0]),
                "answer_start": pair["answers"]["answer_start"][0],
                "document_id": _wrap(pair["document_id"]),
            }
            yield [cells.get(column) for column in _COLUMNS]

    return tables.csv_lines(rows())


def read_rows(url: str, need_answers: bool) -> Iterator[dict[str, Any]]:
    """Yield the rows that are marked yes, or all if the sheet has no marks, in Hugging Face's `squad` layout."""
    required = [["question"], ["context"], ["answer"]] if need_answers else [["question"], ["context"]]
    rows = {
        line: {name: tables.plain_cell(cell) for name, cell in cells.items()}
        for line, cells in tables.read_table(url, required)
    }
    keep_column = _keep_column(url, list(rows.values()))
    marks = {line: row[keep_column].strip() if keep_column else "yes" for line, row in rows.items()}
    unmarked = list(marks.values()).count("")
    if rows and unmarked == len(rows):
        raise InputError(f"{url}: no row is marked; write yes or no in the keep column")
    if unmarked:
        log.warning("%s: left out %d rows whose keep column is empty", url, unmarked)
    for line, row in rows.items():
        place = f"{url}: line {line}"
        if marks[line] and tables.yes_or_no(marks[line], f"{place}: keep"):
            yield {
                "id": row.get("id", "").strip() or f"line-{line}",
                "title": row.get("title", "").strip(),
                "document_id": redact_link(_unwrap(row.get("document_id", ""))),
                "url": redact_link(row.get("url", "").strip()),
                "page": tables.page_number(row.get("page")),
                "context": row["context"],
                "question": row["question"],
                "answers": _answers(row, place),
            }


def _keep_column(url: str, rows: list[dict[str, str]]) -> str | None:
    """Name the column of marks. Without one, refuse a sheet whose marks may stand under another heading."""
    names = list(rows[0]) if rows else []
    keep_columns = list(filter(_KEEP_HEADING.fullmatch, names))
    if len(keep_columns) > 1:
        raise InputError(f"{url}: has {len(keep_columns)} keep columns; merge them into one")
    if keep_columns:
        return keep_columns[0]
    for name in names:
        if name not in (*_COLUMNS, "is_impossible") and ("keep" in name or _are_marks([row[name] for row in rows])):
            raise InputError(
                f"{url}: has no keep column, but its column {name!r} seems to hold marks; "
                "name that column keep, with yes or no in each row, or remove it"
            )
    return None


def _are_marks(cells: list[str]) -> bool:
    """Tell whether a column's cells are mostly yes, no or a cross, and so single out some rows."""
    filled = [cell.strip().casefold() for cell in cells if cell.strip()]
    is_row_number = filled == [str(number) for number in range(len(cells))]
    if is_row_number or all(tables.truth_value(cell) for cell in cells):
        return False
    words = ("x", "keep", "drop", "accept", "reject", "accepted", "rejected", "good", "bad")
    marks = [cell for cell in filled if tables.truth_value(cell) is not None or cell in words]
    has_other_numbers = any(cell.isdecimal() and cell not in ("0", "1") for cell in filled)
    return len(marks) > len(filled) / 2 and not has_other_numbers


def _wrap(text: str) -> str:
    """Put guillemets around a short text, or a spreadsheet would make a date of "May 5" and a number of "007"."""
    return f"«{text}»"


def _unwrap(cell: str) -> str:
    return cell.strip().removeprefix("«").removesuffix("»").strip()


def _answers(row: dict[str, str], place: str) -> dict[str, list[Any]]:
    """Locate a row's answer. A corrected answer or context moves the offset, so the nearest occurrence counts."""
    if "answer" not in row:
        return {"text": [], "answer_start": []}
    text = _unwrap(row["answer"])
    spellings = occurrences(row["context"], text, whole_words=True) or occurrences(row["context"], text)
    if not spellings:
        raise InputError(f"{place}: the answer {text!r} is not in the context; copy it from there, or mark the row no")
    given_start = int(re.sub(r"[.,]0+$|\D", "", row.get("answer_start", ""))[:_OFFSET_DIGITS] or 0)
    start = min(spellings, key=lambda offset: (spellings[offset] != text, abs(offset - given_start)))
    return {"text": [spellings[start]], "answer_start": [start]}
