"""Reading a TOML config. Each table is checked against its settings, and paths are relative to the file."""

import posixpath
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from qgcore.errors import InputError
from qgcore.settings import Parameter, RuntimeSettings, Setting, parameters_of, validate
from qgcore.storage import files, formats, text_files

Table = TypeVar("Table")

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class SharedKeys(RuntimeSettings):
    """The top-level keys of every config."""

    output: Annotated[str, Setting("The folder to write.", role="output")]
    format_version: Annotated[int, Setting("The version of the config's format.")] = FORMAT_VERSION


@dataclass(frozen=True)
class ConfigFile:
    """A parsed config, which has not yet been checked."""

    folder: str
    content: dict[str, Any]

    def values(self, table: Mapping[str, Any], parameters: Mapping[str, Parameter], name: str = "") -> dict[str, Any]:
        """Check the table of that name, and return its values with paths and model folders made absolute."""
        values = validate(table, parameters, f"{name}." if name else "")
        for key, value in values.items():
            role = parameters[key].setting.role
            if role:
                resolve = self._model if role == "model" else self.path
                values[key] = tuple(map(resolve, value)) if parameters[key].is_list else resolve(value)
        return values

    def table(self, table: Mapping[str, Any], table_class: type[Table], name: str = "") -> Table:
        """Check a table that one dataclass declares, and build that class from it."""
        return table_class(**self.values(table, parameters_of(table_class), name))

    def path(self, name: str) -> str:
        """Resolve a path that the config gives."""
        return name if "://" in name or name.startswith("~") else posixpath.join(self.folder, name)

    def _model(self, name: str) -> str:
        """Resolve a model's name. It is an id on the hub, unless a folder of that name lies beside the config."""
        return self.path(name) if name.startswith(".") or files.exists(self.path(name)) else name


@contextmanager
def open_config(url: str) -> Iterator[ConfigFile]:
    """Parse a config. An InputError that is raised within the block is given the file's name."""
    with text_files.open_text(url) as file:
        text = file.read()
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{url}: is not valid TOML ({error}); correct that line") from error
    formats.check_version({"format_version": 1} | content, FORMAT_VERSION, url)  # with no version, it is of the first
    try:
        yield ConfigFile(posixpath.dirname(files.absolute(url)), content)
    except InputError as error:
        raise InputError(f"{url}: {error}") from error
