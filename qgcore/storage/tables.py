"""CSV and TSV files, as spreadsheets write and read them."""

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from qgcore.errors import InputError
from qgcore.storage import files, text_files

_SEPARATORS = ",\t;|"
_HEADER_LINES = 20  # a title and notes may stand above the header
_MAX_CELL_CHARACTERS = 1 << 22
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_YES, _NO = {"yes", "y", "true", "1", "1.0", "ok", "✓", "✔"}, {"no", "n", "false", "0", "0.0", "✗", "✘"}


def column_key(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def read_table(
    url: str, wanted: Sequence[Sequence[str]], on_bad_row: Callable[[int, str], None] | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's first line and its cells by `column_key`, less empty rows.

    The header is the first line that has one name of each group in `wanted`. A row with more cells than it, or
    with a stray quote, is an InputError, unless `on_bad_row` takes it.
    """
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    with text_files.open_text(url) as file:
        head = list(islice(file, _HEADER_LINES))
        above, separator, names = _find_header(url, head, wanted)
        for line, cells in _records(chain(head[above + 1 :], file), separator, above + 2):
            if cells is None:
                cause, remedy = "its quotes do not pair up", "mend them"
            elif any(cell.strip() for cell in cells[len(names) :]):
                cause = f"it has {len(cells)} cells under {len(names)} headings"
                remedy = f"quote the cells that hold {separator!r}"
            else:
                if any(cell.strip() for cell in cells):
                    yield line, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
                continue
            if on_bad_row is None:
                raise InputError(f"{url}: line {line}: {cause}; {remedy}")
            on_bad_row(line, cause)


def _records(lines: Iterator[str], separator: str, number: int) -> Iterator[tuple[int, list[str] | None]]:
    """A stray quote costs only its own line, which gives None. Between tabs it is text, as most writers mean it."""
    again, taken = deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, taken[0].rstrip("\r\n").split("\t") if separator == "\t" else None
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _find_header(url: str, head: list[str], wanted: Sequence[Sequence[str]]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(head):
        splits = [(separator, next(csv.reader([line], delimiter=separator), [])) for separator in _SEPARATORS]
        if files.suffix(url) == ".tsv":  # decides a header of one column
            splits.sort(key=lambda split: split[0] != "\t")
        for separator, cells in sorted(splits, key=lambda split: -len(split[1])):
            names = [column_key(cell.strip().strip('"')) for cell in cells]
            if all(set(group) & set(names) for group in wanted):
                if twice := [name for name in chain(*wanted) if names.count(name) > 1]:
                    raise InputError(f"{url}: has two columns named {twice[0]}; rename one")
                return index, separator, names
    columns = ", ".join(" or ".join(group) for group in wanted)
    raise InputError(f"{url}: has no header row that names {columns}; add one")


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run gets an apostrophe in front."""
    yield "\ufeff".encode()
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
        yield line.getvalue().encode()


def plain_cell(cell: str) -> str:
    """Less the apostrophe that `csv_lines` added, if the spreadsheet kept it."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip(" \n").startswith(_FORMULA_STARTS) else cell


def yes_or_no(cell: str, place: str) -> bool:
    if (word := cell.strip().casefold()) not in _YES | _NO:
        raise InputError(f"{place} is {cell!r}; write yes or no")
    return word in _YES
