"""CSV and TSV files, as spreadsheets write and read them."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from qgcore.errors import InputError
from qgcore.storage import files, text_files
from qgcore.storage.text_files import BadRow

RequiredColumns: TypeAlias = Sequence[Sequence[str]]  # a table must have one name of each group

_SEPARATORS = ",\t;|"
_HEADER_LINES = 20  # a title and notes may stand above the header
_MAX_HEADER_CHARACTERS = 200_000
_MAX_NAME_CHARACTERS = 40
_NUMBER = re.compile(r"[\d\s.,:/+-]+")  # or a date
_OPEN_QUOTE = re.compile(r'(?:^|\t)"(?:[^"]|"")*+$')
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_TRUTH_VALUES = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "ok", "✓", "✔"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "✗", "✘"), False),
}


@lru_cache(maxsize=1024)  # it is asked of every field of every row
def column_key(name: str) -> str:
    """Normalise a column's name, so that "Body Text" and "body-text" are one column."""
    return "_".join(name.casefold().replace("-", " ").split())


def format_names(names: Iterable[object]) -> str:
    """List a table's columns for a message."""
    quoted = (repr(str(name)[:_MAX_NAME_CHARACTERS]) for name in islice(names, 100))
    return textwrap.shorten(", ".join(quoted), 400, placeholder=" …")


# Reading


class SheetRow(NamedTuple):
    """A row of a table, and where it lies."""

    line: int  # its first line in the file
    number: int  # as a spreadsheet shows it, where a cell with line breaks is still in one row
    cells: dict[str, str] | BadRow


def read_table(url: str, required: RequiredColumns) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the rows as `read_rows` does, but refuse the file at a bad one."""
    for line, row in read_rows(url, required):
        if isinstance(row, BadRow):
            raise InputError(f"{url}: line {line}: {row.cause}; quote the cells that hold the separator")
        yield line, row


def read_rows(
    url: str, required: RequiredColumns, encoding: str | None = None, remedy: str = "add one"
) -> Iterator[tuple[int, dict[str, str] | BadRow]]:
    """Yield the first line and the cells of each row, as `read_sheet` reads them."""
    return ((row.line, row.cells) for row in read_sheet(url, required, encoding, remedy))


def read_sheet(
    url: str, required: RequiredColumns, encoding: str | None = None, remedy: str = "add one"
) -> Iterator[SheetRow]:
    """Yield each row that is not empty, with its cells by `column_key`.

    A row with more cells than the header is a BadRow. A stray quote is an InputError, since it hides where the rows
    part. So is a missing header, for which `remedy` is the advice.
    """
    csv.field_size_limit(text_files.MAX_ROW_CHARACTERS)
    lines = text_files.read_lines(url, encoding=encoding)
    head = list(islice(lines, _HEADER_LINES))
    header = _find_header(url, [line[:_MAX_HEADER_CHARACTERS] for line in head], required, remedy)
    width = len(header.names)
    empty_row = dict.fromkeys(header.names, "")
    records = _records(url, chain(head[header.lines_above + 1 :], lines), header)
    for number, (line, cells) in enumerate(records, header.lines_above + 2):
        if any(cell.strip() for cell in cells[width:]):
            yield SheetRow(line, number, BadRow(f"it has {len(cells)} cells under {width} headings"))
        elif any(cell.strip() for cell in cells):
            yield SheetRow(line, number, empty_row | dict(zip(header.names, cells, strict=False)))


class _Header(NamedTuple):
    lines_above: int
    separator: str
    names: list[str]


def _records(url: str, lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line and its cells.

    Most writers of TSV quote nothing, so there `"Hey Jude" is` is text. So is a quote that a row leaves open, if a
    whole row follows.
    """
    is_tsv = header.separator == "\t"
    tabs = len(header.names) - 1
    number = header.lines_above + 2
    lookahead: list[str] = []
    while line := lookahead.pop() if lookahead else next(lines, ""):
        is_unquoted = '"' not in line
        if not is_unquoted and is_tsv and tabs and line.count("\t") == tabs and _OPEN_QUOTE.search(line):
            lookahead.append(next(lines, ""))
            is_unquoted = lookahead[0].count("\t") == tabs
        if is_unquoted:
            yield number, line.rstrip("\r\n").split(header.separator)
            number += 1
            continue
        record_lines = _within_row_limit(url, chain([line, *filter(None, lookahead)], lines))
        reader = csv.reader(record_lines, delimiter=header.separator, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            if not is_tsv or reader.line_num > 1:
                raise InputError(f"{url}: line {number}: its quotes do not pair up ({error}); fix them") from error
            cells = line.rstrip("\r\n").split("\t")
        yield number, cells
        number += reader.line_num
        lookahead = lookahead[reader.line_num - 1 :]


def _within_row_limit(url: str, lines: Iterator[str]) -> Iterator[str]:
    """Pass on the lines of one record, which quoted line breaks can make as long as the file."""
    characters = 0
    for line in lines:
        characters += len(line)
        if characters > text_files.MAX_ROW_CHARACTERS:
            raise text_files.row_too_long(url)
        yield line


def _find_header(url: str, head: list[str], required: RequiredColumns, remedy: str) -> _Header:
    """Find the first line that names the required columns, and is no row of data that happens to hold their names."""
    separators = _SEPARATORS
    if files.suffix(url) == ".tsv":  # decides a header of one column
        separators = "\t" + separators.replace("\t", "")
    first_cells: list[str] = []
    other_header: list[str] = []  # of a table that has begun above, without the required columns
    for index, line in enumerate(head):
        splits = [(separator, next(csv.reader([line], delimiter=separator), [])) for separator in separators]
        splits.sort(key=lambda split: -len(split[1]))
        for separator, cells in splits:
            names = [column_key(cell.strip().strip('"')) for cell in cells]
            if not all(set(group) & set(names) for group in required) or _is_data(cells):
                continue
            starts_new_table = len(cells) != len(other_header) or not head[index - 1].strip(_SEPARATORS + " \n")
            if other_header and not (starts_new_table and _are_names(cells)):
                continue
            for name in chain(*required):
                if names.count(name) > 1:
                    raise InputError(f"{url}: has two columns named {name}; rename one")
            return _Header(index, separator, _numbered_apart(names))
        separator, cells = splits[0]
        first_cells = first_cells or [cell for cell in cells if cell.strip()]
        if not other_header and _are_names(cells):
            next_record = next(filter(None, csv.reader(head[index + 1 :], delimiter=separator)), [])
            other_header = cells if len(next_record) == len(cells) else []
    columns = ", ".join(" or ".join(group) for group in required)
    shown = [cell.strip() for cell in other_header or first_cells if cell.strip()]
    hint = f" (its columns seem to be {format_names(shown)})" if shown else ""
    raise InputError(f"{url}: has no header row that names {columns}{hint}; {remedy}")


def _are_names(cells: list[str]) -> bool:
    """Tell whether cells could head a table of several columns. A note such as `Exported:,2024-05-01` could not."""
    names = [cell.strip() for cell in cells if cell.strip()]
    if len(names) < max(2, len(cells) - 1):  # pandas gives its index no name
        return False
    return not any(len(name) > _MAX_NAME_CHARACTERS or _NUMBER.fullmatch(name) or name[-1] in ":." for name in names)


def _is_data(cells: list[str]) -> bool:
    """Tell whether cells hold both a number and a sentence, as no header does."""
    has_sentence = any(len(cell.split()) > 3 and cell.rstrip().endswith(".") for cell in cells)
    return has_sentence and any(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _numbered_apart(names: list[str]) -> list[str]:
    """Give a repeated name its column's number, so that no column hides another."""
    seen = set()
    unique = []
    for number, name in enumerate(names, 1):
        unique.append(f"{name}_{number}" if name in seen else name)
        seen.add(name)
    return unique


def truth_value(cell: str) -> bool | None:
    """Return what a yes-or-no cell says, or None if it says something else."""
    return _TRUTH_VALUES.get(cell.strip().casefold())


def yes_or_no(cell: str, place: str) -> bool:
    """Return what a yes-or-no cell says. `place` names the cell if it says something else."""
    value = truth_value(cell)
    if value is None:
        raise InputError(f"{place} is {cell!r}; write yes or no")
    return value


def page_number(cell: object) -> int | None:
    """Return the page in a cell, or None if it holds anything but a page's number."""
    digits = str(cell).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None


# Writing


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Encode rows as UTF-8 CSV with the mark that Excel needs. Text that it would run gets an apostrophe in front."""
    yield "\ufeff".encode()
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(f"'{cell}" if isinstance(cell, str) and _could_run(cell) else cell for cell in row)
        yield line.getvalue().encode()


def plain_cell(cell: str) -> str:
    """Remove the apostrophe that `csv_lines` added, if the spreadsheet kept it."""
    return cell[1:] if cell.startswith("'") and _could_run(cell[1:]) else cell


def _could_run(cell: str) -> bool:
    return cell.lstrip(" \n").startswith(_FORMULA_STARTS)
