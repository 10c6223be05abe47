"""Reading the items of a large JSON array one at a time, and finding the line on which a value lies.

Python's own parser reads each item, so that it reads as a line of JSON Lines does. ijson 3.6 saves 0.1 s on 28 MB, but
it refuses a whole file for one NaN, as rows from pandas have, or for one id over 64 bits, and it turns half of a
surrogate pair into "?" without a word.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

from qgcore.errors import InputError
from qgcore.storage import text_files

_READ_CHARACTERS = 1 << 20
_LONGEST_TOKEN = 16  # -Infinity, or a pair of escapes. This near the buffer's end, a token may have been cut
_SPACE = re.compile(r"[ \t\n\r]*")
_OPEN_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+\\?\Z', re.DOTALL)
_DECODER = json.JSONDecoder()


def read_items(url: str, key: str, encoding: str | None = None) -> Iterator[Any]:
    """Yield the items of the array that is the whole file, or that the file's object holds under `key`."""
    has_array = False
    with text_files.open_text(url, encoding=encoding) as file:
        parser = _Parser(url, file)
        if parser.peek() == "[":
            has_array = True
            yield from parser.array_items()
        elif parser.peek() == "{":
            for name in parser.object_keys():
                if name == key and parser.peek() == "[":
                    has_array = True
                    yield from parser.array_items()
                else:
                    parser.value()
        else:
            parser.value()
        if parser.peek():
            raise parser.error("Extra data")
    if not has_array:
        raise InputError(f'{url}: holds no list, alone or under "{key}"; if it is JSON Lines, name it .jsonl')


def line_of(url: str, path: Sequence[str | int]) -> int:
    """Return the line on which the value starts that these keys and indexes lead to."""
    with text_files.open_text(url) as file:
        parser = _Parser(url, file)
        for step in path:
            parser.enter(step)
        return parser.line()


class _Parser:
    """A position in a JSON file, of which only the current value is held in memory."""

    def __init__(self, url: str, file: IO[str]) -> None:
        self._url = url
        self._file = file
        self._buffer = ""
        self._position = 0
        self._lines_before = 0  # in the text that has left the buffer

    def array_items(self) -> Iterator[Any]:
        """Yield the items of the array that opens here."""
        for _ in self._members("]"):
            yield self.value()

    def object_keys(self) -> Iterator[str]:
        """Yield the keys of the object that opens here. The caller reads each key's value."""
        for _ in self._members("}"):
            if self.peek() != '"':
                raise self.error("Expecting property name enclosed in double quotes")
            key = self.value()
            self._expect(":")
            yield key

    def enter(self, step: str | int) -> None:
        """Move to a member of the object or array that opens here."""
        members = self.object_keys() if self.peek() == "{" else (index for index, _ in enumerate(self._members("]")))
        for member in members:
            if member == step:
                return
            self.value()

    def value(self) -> Any:
        """Parse the value that starts here."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except text_files.JSON_ERRORS as error:
                if not (self._may_be_cut(error) and self._read_more()):
                    raise text_files.invalid_json(self._url, error, self._lines_before) from error
            else:
                if not (self._is_near_end(end) and self._read_more()):
                    self._position = end
                    return value

    def peek(self) -> str:
        """Move to the next character that is not white space, and return it. It is empty at the end of the file."""
        while True:
            self._position = _SPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def line(self) -> int:
        self.peek()
        return self._lines_before + self._buffer.count("\n", 0, self._position) + 1

    def error(self, message: str) -> InputError:
        error = json.JSONDecodeError(message, self._buffer, self._position)
        return text_files.invalid_json(self._url, error, self._lines_before)

    def _members(self, closer: str) -> Iterator[None]:
        """Pause before each member of the array or object that opens here."""
        self._position += 1
        if self.peek() != closer:
            yield
        while self.peek() != closer:
            self._expect(",")
            yield
        self._position += 1

    def _expect(self, delimiter: str) -> None:
        if self.peek() != delimiter:
            raise self.error(f"Expecting '{delimiter}' delimiter")
        self._position += 1

    def _may_be_cut(self, error: Exception) -> bool:
        if not isinstance(error, json.JSONDecodeError):
            return False
        return self._is_near_end(error.pos) or bool(_OPEN_STRING.match(self._buffer, error.pos))

    def _is_near_end(self, position: int) -> bool:
        return position + _LONGEST_TOKEN > len(self._buffer)

    def _read_more(self) -> bool:
        """Double what is unread at least, so that a long value is parsed only a few times."""
        unread = len(self._buffer) - self._position
        room = text_files.MAX_JSON_CHARACTERS + 1 - unread
        if room <= 0:
            raise text_files.json_too_long(self._url)
        more = self._file.read(min(max(_READ_CHARACTERS, unread), room))
        if more:
            self._lines_before += self._buffer.count("\n", 0, self._position)
            self._buffer = self._buffer[self._position :] + more
            self._position = 0
        return bool(more)
