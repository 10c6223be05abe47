"""The TOML file of `pivotqa run`. Paths in it are relative to the file."""

import difflib
import posixpath
import tomllib
import types
from dataclasses import dataclass
from typing import Any, get_args, get_origin, get_type_hints

from qgcore import files, formats
from qgcore.corpus.settings import ExtractSettings, GenerateSettings
from qgcore.errors import InputError, require_at_least
from qgcore.reader.settings import ReaderSettings

FORMAT_VERSION = 1

_TOP = {"format_version": int, "output": str, "device": str, "corpus": dict, "reader": dict}
_EXTRACT = get_type_hints(ExtractSettings)
_GENERATE = {
    key: kind for key, kind in get_type_hints(GenerateSettings).items() if key not in ("device", "length_penalty")
}
_READER = get_type_hints(ReaderSettings)
_WORDS = {int: "a whole number", float: "a number", str: "a string", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Experiment:
    settings: ReaderSettings
    gold: str
    test: str
    test_limit: int | None

    def __post_init__(self) -> None:
        require_at_least(1, test_limit=self.test_limit)


@dataclass(frozen=True)
class RunConfig:
    output: str
    inputs: tuple[str, ...]
    extraction: ExtractSettings
    generation: GenerateSettings
    experiment: Experiment | None


def read_config(url: str) -> RunConfig:
    with files.open_text(url) as file:
        text = file.read()
    try:
        stored = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{url}: is not valid TOML ({error}); mend that line") from error
    formats.checked({"format_version": 1} | stored, FORMAT_VERSION, url)  # a file that names no version is of the first
    try:
        return _build(stored, posixpath.dirname(files.absolute(url)))
    except InputError as error:
        raise InputError(f"{url}: {error}") from error


def _build(stored: dict[str, Any], base: str) -> RunConfig:
    def path(name: str) -> str:
        return name if "://" in name or name.startswith("~") else posixpath.join(base, name)

    def with_models_found(table: dict[str, Any]) -> dict[str, Any]:
        """A model's name is a hub id, unless it is a folder beside the file."""
        names = {key: table[key] for key in ("model", "backbone", "reader") if key in table}
        return table | {k: path(name) for k, name in names.items() if name.startswith(".") or files.exists(path(name))}

    def some(table: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if key in keys}

    top = _checked(stored, "", _TOP, required=("output", "corpus"))
    known = {"inputs": tuple[str, ...], **_EXTRACT, **_GENERATE}
    corpus = with_models_found(_checked(top["corpus"], "corpus.", known, required=("inputs",)))
    corpus["exclude"] = tuple(map(path, corpus.get("exclude", ())))
    if corpus.get("filters") == ("none",):
        corpus["filters"] = ()
    experiment = None
    if "reader" in top:
        known = {"gold": str, "test": str, "test_limit": int, **_READER}
        reader = with_models_found(_checked(top["reader"], "reader.", known, required=("gold", "test")))
        settings = ReaderSettings(**some(reader, _READER))
        experiment = Experiment(settings, path(reader["gold"]), path(reader["test"]), reader.get("test_limit"))
        corpus["exclude"] += (experiment.gold, experiment.test)  # always: a leak would flatter the corpus
    return RunConfig(
        output=path(top["output"]),
        inputs=tuple(map(path, corpus["inputs"])),
        extraction=ExtractSettings(**some(corpus, _EXTRACT)),
        generation=GenerateSettings(**some(corpus, _GENERATE), **some(top, {"device": str})),
        experiment=experiment,
    )


def _checked(table: dict[str, Any], prefix: str, known: dict[str, Any], required: tuple[str, ...]) -> dict[str, Any]:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            remedy = f"did you mean {prefix}{close[0]}?" if close else f"the keys here are {', '.join(known)}"
            raise InputError(f"{prefix}{key} is not a setting; {remedy}")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{prefix}{missing[0]} is missing; add it")
    return {key: _typed(f"{prefix}{key}", value, known[key]) for key, value in table.items()}


def _typed(name: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, types.UnionType):  # X | None; TOML has no None
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple:  # one string stands for a list of one
        return tuple(_typed(name, item, str) for item in (value if isinstance(value, list) else [value]))
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind:
        raise InputError(f"{name} is {value!r}; give {_WORDS[kind]}")
    return value
