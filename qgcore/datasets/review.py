"""The review sheet: pairs for people to mark and correct in a spreadsheet, which then load as gold questions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from qgcore.datasets.offsets import occurrences
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.redaction import redact_link
from qgcore.storage import files, tables
from qgcore.storage.locations import base_name
from qgcore.storage.text_files import BadRow

_SUFFIXES = (".csv", ".tsv")
_COLUMNS = (
    *("keep", "question", "answer", "context", "quality"),
    *("title", "id", "answer_start", "document_id", "url", "page"),
)
_DATA_COLUMNS = {*_COLUMNS, "is_impossible"} - {"quality"}  # people may put their marks under "quality"
# The heading of the marks, as people edit it: "Keep?", "keep (y/n)" or "Keep this row".
_KEEP_HEADING = re.compile(r"[\W_]*(?:to_)?keep(?:[\W_]+(?:y|n|yes|no|or|it|this|row|pair|true|false|\d+))*[\W_]*")
_OFFSET_DIGITS = 12


@dataclass(frozen=True)
class ReviewRow:
    """A row of a sheet, as its reviewer left it."""

    url: str
    line: int
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # the mark, if the sheet has a column for it, is under "keep"

    @property
    def id(self) -> str:
        return self.cells.get("id", "").strip()

    @property
    def mark(self) -> str:
        """What the keep column says. A sheet without one is read whole."""
        return self.cells.get("keep", "yes").strip()

    @property
    def is_kept(self) -> bool:
        return bool(tables.truth_value(self.mark))

    @property
    def answer(self) -> str:
        return _unwrap(self.cells.get("answer", ""))

    @property
    def document_id(self) -> str:
        return redact_link(_unwrap(self.cells.get("document_id", "")))

    @property
    def link(self) -> str:
        return redact_link(self.cells.get("url", "").strip())


def is_sheet(url: str) -> bool:
    """Tell from a gold file's name whether it is a review sheet."""
    return files.suffix(url) in _SUFFIXES


# Writing


def sheet(pairs: Iterable[dict[str, Any]], mark: str = "") -> Iterator[bytes]:
    """Encode pairs as a review sheet, with `mark` in the keep column."""

    def cells(pair: dict[str, Any]) -> dict[str, Any]:
        quality = pair.get("scores", {}).get("quality")
        return pair | {
            "keep": mark,
            "answer": pair["answers"]["text"][0],
            "quality": None if quality is None else round(quality, 3),
            "answer_start": pair["answers"]["answer_start"][0],
        }

    return _encode(map(cells, pairs))


def merged_sheet(rows: Iterable[ReviewRow]) -> Iterator[bytes]:
    """Encode reviewed rows with their marks. Those marked no stay, so that a later round can skip them."""
    return _encode(
        row.cells | {"keep": row.mark, "answer": row.answer, "document_id": row.document_id, "url": row.link}
        for row in rows
    )


def _encode(rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    wrapped = (row | {name: _wrap(row[name]) for name in ("answer", "document_id")} for row in rows)
    return tables.csv_lines(chain([_COLUMNS], ([row.get(column) for column in _COLUMNS] for row in wrapped)))


# Reading


def read_sheets(urls: Sequence[str], need_answers: bool) -> list[ReviewRow]:
    """Read some sheets as one, or refuse them with a list of all their bad rows.

    A pair that is in several rows counts once, and a marked row replaces an unmarked one. Marked rows must agree.
    """
    problems = _Problems()
    rows: dict[object, ReviewRow] = {}
    for url in urls:
        for row in _read_sheet(url, need_answers, problems):
            _check_row(row, problems)
            # In a table that is not for review, an id may be the paragraph's, or count from 1 in each file.
            key = row.id if row.id and "keep" in row.cells else (url, row.number)
            earlier = rows.setdefault(key, row)
            if not earlier.mark:
                rows[key] = row
            elif row.mark and _verdict(row) != _verdict(earlier):
                place = f"row {earlier.number}" + ("" if earlier.url == url else f" of {base_name(earlier.url)}")
                cause = "another row with the same id is marked or worded otherwise (make them agree, or clear an id)"
                problems.add(url, row.number, cause, place)
    problems.raise_if_any()
    return list(rows.values())


def kept_questions(rows: Sequence[ReviewRow]) -> dict[str, list[dict[str, Any]]]:
    """Convert the rows that are marked yes to Hugging Face's `squad` layout, by their sheet."""
    by_sheet = defaultdict(list)
    for row in rows:
        by_sheet[row.url].append(row)
    if rows and not any(row.mark for row in rows):
        raise InputError(f"{', '.join(by_sheet)}: no row is marked; write yes or no in the keep column")
    questions = {}
    for sheet_number, (url, sheet_rows) in enumerate(by_sheet.items(), 1):
        unmarked = sum(not row.mark for row in sheet_rows)
        if unmarked:
            log.warning("%s: left out %d rows whose keep column is empty", url, unmarked)
        id_prefix = "line-" if sheet_number == 1 else f"sheet-{sheet_number}-line-"
        questions[url] = [_question(row, id_prefix) for row in sheet_rows if row.is_kept]
    return questions


class Drawn:
    """The pairs that earlier sheets hold, whatever their marks. A row that lost its id is known by its wording."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._ids: set[str] = set()
        self._wordings: set[tuple[str, ...]] = set()
        for url in urls:
            if not is_sheet(url):
                raise InputError(f"{url}: is no review sheet; give a .csv or .tsv file")
            problems = _Problems()
            rows = _read_sheet(url, False, problems)
            problems.raise_if_any()
            self._ids.update(row.id for row in rows)
            self._wordings.update(_squeeze(row.cells["question"], row.cells["context"]) for row in rows)
            unmarked = sum(not row.mark for row in rows)
            if unmarked:
                log.warning("%s: %d of its rows are not marked yet, and are skipped all the same", url, unmarked)

    def __contains__(self, pair: dict[str, Any]) -> bool:
        return pair["id"] in self._ids or _squeeze(pair["question"], pair["context"]) in self._wordings


class _Problems:
    """The bad rows of some sheets, which are reported together so that one pass over a sheet fixes them all."""

    def __init__(self) -> None:
        self._places: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, url: str, row_number: int, cause: str, detail: str = "") -> None:
        self._places[url][cause].append(f"row {row_number} ({detail})" if detail else f"row {row_number}")

    def raise_if_any(self) -> None:
        messages = [
            f"{url}: " + "; ".join(f"{', '.join(places)}: {cause}" for cause, places in places_by_cause.items())
            for url, places_by_cause in self._places.items()
        ]
        if messages:
            raise InputError(". ".join(messages))


def _read_sheet(url: str, need_answers: bool, problems: _Problems) -> list[ReviewRow]:
    """Read one sheet's rows. A repeated header, as where one sheet was pasted under another, is no row."""
    required = [["question"], ["context"], ["answer"]] if need_answers else [["question"], ["context"]]
    rows = []
    for line, number, cells in tables.read_sheet(url, required):
        if isinstance(cells, BadRow):
            problems.add(url, number, "there are more cells than headings (quote those that hold the separator)")
        elif any(tables.column_key(cells[name]) != name for name in ("question", "context")):
            rows.append(ReviewRow(url, line, number, {name: tables.plain_cell(cell) for name, cell in cells.items()}))
    keep_column = _keep_column(url, [row.cells for row in rows])
    if keep_column:
        for row in rows:
            row.cells["keep"] = row.cells.pop(keep_column)
    return rows


def _check_row(row: ReviewRow, problems: _Problems) -> None:
    if row.mark and tables.truth_value(row.mark) is None:
        problems.add(row.url, row.number, "keep is neither yes nor no", repr(row.mark))
    if not row.is_kept:
        return
    empty = [name for name in ("question", "answer", "context") if not _unwrap(row.cells.get(name, "absent"))]
    if empty:
        problems.add(row.url, row.number, "a cell is empty (fill it in, or mark the row no)", " and ".join(empty))
    elif row.answer and not occurrences(row.cells["context"], row.answer):
        cause = "the answer is not in the context (copy it from there, or mark the row no)"
        problems.add(row.url, row.number, cause, repr(row.answer))


def _verdict(row: ReviewRow) -> tuple[str, ...] | None:
    """Return the pair as the reviewer accepted it, or None if they did not."""
    return _squeeze(row.cells["question"], row.answer, row.cells["context"]) if row.is_kept else None


def _squeeze(*texts: str) -> tuple[str, ...]:
    """Drop the differences in white space that saving a sheet can make."""
    return tuple(" ".join(text.split()) for text in texts)


def _question(row: ReviewRow, id_prefix: str) -> dict[str, Any]:
    return {
        "id": row.id or f"{id_prefix}{row.line}",
        "title": row.cells.get("title", "").strip(),
        "document_id": row.document_id,
        "url": row.link,
        "page": tables.page_number(row.cells.get("page")),
        "context": row.cells["context"],
        "question": row.cells["question"].strip(),
        "answers": _answers(row),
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
        if name not in _DATA_COLUMNS and ("keep" in name or _are_marks([row[name] for row in rows])):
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


def _answers(row: ReviewRow) -> dict[str, list[Any]]:
    """Locate a row's answer. A corrected answer or context moves the offset, so the nearest occurrence counts."""
    text = row.answer
    if not text:
        return {"text": [], "answer_start": []}
    context = row.cells["context"]
    spellings = occurrences(context, text, whole_words=True) or occurrences(context, text)
    given_start = int(re.sub(r"[.,]0+$|\D", "", row.cells.get("answer_start", ""))[:_OFFSET_DIGITS] or 0)
    start = min(spellings, key=lambda offset: (spellings[offset] != text, abs(offset - given_start)))
    return {"text": [spellings[start]], "answer_start": [start]}
