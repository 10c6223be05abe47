"""Reading text and JSON that may be compressed. A file that does not read is an InputError that names it."""

import errno
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from qgcore.errors import InputError
from qgcore.storage.files import locate

JSON_LINES = (".jsonl", ".ndjson")


@contextmanager
def open_text(url: str) -> Iterator[IO[str]]:
    """Read UTF-8 text, unpacked if need be. A file that cannot be read is an InputError."""
    fs, path = locate(url)
    try:
        with fs.open(path, "rt", compression="infer", encoding="utf-8-sig") as file:
            yield file
    except FileNotFoundError as error:
        raise InputError(f"{url}: no such file; check the path") from error
    except IsADirectoryError as error:
        raise InputError(f"{url}: is a folder; give a file") from error
    except UnicodeError as error:
        raise InputError(f"{url}: is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None) not in (None, errno.EACCES):  # a failing disk or store is no fault of the file
            raise
        raise InputError(f"{url}: cannot be read ({error}); check that it is whole and readable") from error


def read_json(url: str) -> Any:
    with open_text(url) as file:
        try:
            return json.load(file)
        except json.JSONDecodeError as error:
            remedy = "if it is JSON Lines, name it .jsonl" if error.msg == "Extra data" else "mend it"
            raise InputError(f"{url}: line {error.lineno} is not valid JSON ({error.msg}); {remedy}") from error


def read_json_lines(url: str, on_bad_line: Callable[[int, str], None] | None = None) -> Iterator[tuple[int, Any]]:
    """Each line's number and value, less blank lines. A bad line is an InputError unless `on_bad_line` takes it."""
    with open_text(url) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                yield number, json.loads(line)
            except json.JSONDecodeError as error:
                if on_bad_line is None:
                    raise InputError(f"{url}: line {number} is not valid JSON ({error.msg}); mend it") from error
                on_bad_line(number, f"not valid JSON ({error.msg})")
