"""Reading a config file: its keys and their types are checked, and its paths are relative to it."""

import difflib
import posixpath
import tomllib
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files

FORMAT_VERSION = 1
SHARED_KEYS = {"format_version": int, "output": str, "device": str}

_WORDS = {int: "a whole number", float: "a number", str: "a string", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Place:
    """The folder of a config file."""

    folder: str

    def path(self, name: str) -> str:
        return name if "://" in name or name.startswith("~") else posixpath.join(self.folder, name)

    def model(self, name: str) -> str:
        """A model's name is a hub id, unless it is a folder beside the file."""
        return self.path(name) if name.startswith(".") or files.exists(self.path(name)) else name


@contextmanager
def reading(url: str) -> Iterator[tuple[dict[str, Any], Place]]:
    """An error within names the file."""
    with text_files.open_text(url) as file:
        text = file.read()
    try:
        stored = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{url}: is not valid TOML ({error}); mend that line") from error
    formats.checked({"format_version": 1} | stored, FORMAT_VERSION, url)  # a file that names no version is of the first
    try:
        yield stored, Place(posixpath.dirname(files.absolute(url)))
    except InputError as error:
        raise InputError(f"{url}: {error}") from error


def checked(
    table: dict[str, Any], prefix: str, known: dict[str, Any], required: tuple[str, ...] = ()
) -> dict[str, Any]:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            remedy = f"did you mean {prefix}{close[0]}?" if close else f"the keys here are {', '.join(known)}"
            raise InputError(f"{prefix}{key} is not a setting; {remedy}")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{prefix}{missing[0]} is missing; add it")
    return {key: _typed(f"{prefix}{key}", value, known[key]) for key, value in table.items()}


def as_dataclass(table: dict[str, Any], name: str, kind: Any) -> Any:
    required = tuple(field.name for field in fields(kind) if field.default is MISSING)
    return kind(**checked(table, f"{name}.", get_type_hints(kind), required))


def some(table: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in keys}


def _typed(name: str, value: Any, kind: Any) -> Any:
    words: tuple[str, ...] = ()
    if get_origin(kind) in (types.UnionType, Union):  # X | None, though TOML has no None; or X | Literal["word"]
        kind, other = get_args(kind)
        words = get_args(other) if get_origin(other) is Literal else ()
    if get_origin(kind) is tuple:  # one value stands for a list of one
        return tuple(_typed(name, item, get_args(kind)[0]) for item in (value if isinstance(value, list) else [value]))
    if isinstance(value, str) and value.lower() in words:
        return value.lower()
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind:
        raise InputError(f"{name} is {value!r}; give {' or '.join([_WORDS[kind], *map(repr, words)])}")
    return value
