"""Reading a TOML config file: pydantic checks its keys and their types, and its paths are relative to it."""

import difflib
import posixpath
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, get_origin, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, create_model

from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files

FORMAT_VERSION = 1
SHARED_KEYS = {"format_version": int, "output": str, "device": str}

_STRICT = ConfigDict(strict=True, extra="forbid")
_WANTED = {  # by pydantic's type of error
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "a string",
    "bool_type": "true or false",
    "dict_type": "a table",
}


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
    formats.check_version(
        {"format_version": 1} | stored, FORMAT_VERSION, url
    )  # a file that names no version is of the first
    try:
        yield stored, Place(posixpath.dirname(files.absolute(url)))
    except InputError as error:
        raise InputError(f"{url}: {error}") from error


def checked(
    table: dict[str, Any], prefix: str, known: dict[str, Any], required: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The table's own keys, with values of the `known` types. A message puts `prefix` before a key."""
    described: dict[str, Any] = {  # by alias, since a key need be no Python name
        f"key_{at}": (_as_written(kind), Field(... if key in required else None, alias=key))
        for at, (key, kind) in enumerate(known.items())
    }
    try:
        values = create_model("Table", __config__=_STRICT, **described).model_validate(table)
    except ValidationError as error:
        raise InputError(prefix + _first_fault(error, prefix, known)) from error
    found = dict(zip(known, vars(values).values(), strict=True))
    return {key: found[key] for key in table}


def as_dataclass(table: dict[str, Any], name: str, kind: Any) -> Any:
    required = tuple(field.name for field in fields(kind) if field.default is MISSING)
    return kind(**checked(table, f"{name}.", get_type_hints(kind, include_extras=True), required))


def some(table: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in keys}


def _as_written(kind: Any) -> Any:
    """A tuple is written as a list, or as its one value."""
    if get_origin(kind) is not tuple:
        return kind
    return Annotated[kind, BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))]


def _first_fault(error: ValidationError, prefix: str, known: dict[str, Any]) -> str:
    """An unknown key comes first, since a misspelt one is also missing."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key, value = str(faults[0]["loc"][0]), faults[0]["input"]
    if faults[0]["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key.lower(), known, n=1)
        remedy = f"did you mean {prefix}{close[0]}?" if close else f"the keys here are {', '.join(known)}"
        return f"{key} is not a setting; {remedy}"
    if faults[0]["type"] == "missing":
        return f"{key} is missing; add it"
    wanted = [  # a union has a fault for each of its types
        _WANTED.get(fault["type"]) or fault["msg"].removeprefix("Input should be ")
        for fault in faults
        if fault["loc"][0] == key
    ]
    return f"{key} is {value!r}; give {' or '.join(dict.fromkeys(wanted))}"
