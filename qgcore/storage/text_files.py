"""Reading text and JSON that may be compressed. A file that does not read is an InputError that names it."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from qgcore.errors import InputError
from qgcore.storage.input_files import open_unpacked

JSON_LINES = (".jsonl", ".ndjson")
JSON_ERRORS = (ValueError, RecursionError)  # Python's parser also refuses deep nesting, and a number of 4,300 digits

MAX_ROW_CHARACTERS = 20_000_000  # of a line, a cell or a row's text. A very long novel has a fifth as many
MAX_JSON_CHARACTERS = 300_000_000  # of a JSON value that is parsed in one piece


class WrongEncoding(InputError):
    """A file is not text in the expected encoding. A command that has --encoding adds that remedy."""


@dataclass(frozen=True)
class BadRow:
    """Stands in the place of a row that cannot be read. The caller counts it or refuses the file."""

    cause: str


def wrong_encoding(url: str, encoding: str | None) -> WrongEncoding:
    return WrongEncoding(f"{url}: is not {encoding or 'UTF-8'} text; save it as UTF-8")


def row_too_long(url: str) -> InputError:
    return InputError(f"{url}: has a row of over {MAX_ROW_CHARACTERS:,} characters, which is the limit; split it")


def json_too_long(url: str) -> InputError:
    return InputError(f"{url}: has a JSON value of over {MAX_JSON_CHARACTERS:,} characters; give it as JSON Lines")


def invalid_json(url: str, error: Exception, lines_before: int = 0) -> InputError:
    """Build the error for JSON that Python's parser refused, `lines_before` lines into its file."""
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"{url}: is {_describe_json_error(error)}; fix it")
    remedy = "fix it, or name it .jsonl if it is JSON Lines"
    return InputError(f"{url}: line {lines_before + error.lineno} is {_describe_json_error(error)}; {remedy}")


@contextmanager
def open_text(url: str, start: int = 0, end: int | None = None, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file, by default UTF-8 and unpacked if need be, or a range of a plain file's bytes."""
    try:
        with open_unpacked(url, start, end) as file:
            yield io.TextIOWrapper(file, encoding=encoding or ("utf-8" if start else "utf-8-sig"))
    except UnicodeError as error:
        raise wrong_encoding(url, encoding) from error


def read_lines(url: str, start: int = 0, end: int | None = None, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's lines with their line ends. One that is too long is refused before it is read whole."""
    with open_text(url, start, end, encoding) as file:
        for line in iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), ""):
            if len(line) > MAX_ROW_CHARACTERS:
                raise row_too_long(url)
            yield line


def read_json(url: str) -> Any:
    """Read a whole JSON file."""
    with open_text(url) as file:
        text = file.read(MAX_JSON_CHARACTERS + 1)
    if len(text) > MAX_JSON_CHARACTERS:
        raise json_too_long(url)
    try:
        return json.loads(text)
    except JSON_ERRORS as error:
        raise invalid_json(url, error) from error


def read_json_lines(url: str) -> Iterator[tuple[int, Any]]:
    """Yield the number and value of each line that is not blank. A bad line is an InputError."""
    for number, value in parse_json_lines(enumerate(read_lines(url), 1)):
        if isinstance(value, BadRow):
            raise InputError(f"{url}: line {number} is {value.cause}; give one whole JSON value a line")
        yield number, value


def parse_json_lines(numbered_lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    """Yield the number of each line that is not blank, with its value or a BadRow."""
    for number, line in numbered_lines:
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except JSON_ERRORS as error:
            value = BadRow(_describe_json_error(error))
        yield number, value


def _describe_json_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    return "JSON that is nested too deep" if isinstance(error, RecursionError) else "JSON with too long a number"
