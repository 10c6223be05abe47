"""The TOML file of `pivotqa run`. Paths in it are relative to the file."""

import difflib
import posixpath
import re
import tomllib
import types
from dataclasses import MISSING, dataclass, fields
from typing import Any, get_args, get_origin, get_type_hints

from qgcore import files, formats
from qgcore.corpus.settings import ExtractSettings, GenerateSettings, Guards
from qgcore.errors import InputError, require_at_least
from qgcore.reader.settings import ReaderSettings
from qgcore.wiki.mirror import MIRROR

FORMAT_VERSION = 1

_TOP = {
    "format_version": int,
    "output": str,
    "device": str,
}
_TOP |= dict.fromkeys(("corpus", "checks", "schedule", "dataflow", "reader"), dict)
_EXTRACT = get_type_hints(ExtractSettings)
_GENERATE = {
    key: kind for key, kind in get_type_hints(GenerateSettings).items() if key not in ("device", "length_penalty")
}
_GUARDS = get_type_hints(Guards)
_REUSE = {key: _GUARDS.pop(key) for key in ("previous", "force_previous")}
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
class Schedule:
    wiki: str
    mirror: str = MIRROR


@dataclass(frozen=True)
class Dataflow:
    project: str
    region: str
    staging: str  # a gs:// folder for the template, the config and Dataflow's own files
    image: str
    service_account: str
    name: str = "pivotqa"
    accelerator: str = "type:nvidia-l4;count:1;install-nvidia-driver"  # "" for none
    max_workers: int = 16
    disk_gb: int = 50
    cron: str = "0 6 * * *"  # daily: a dump's day of completion varies, and a launch with none to do ends at once

    def __post_init__(self) -> None:
        require_at_least(1, max_workers=self.max_workers, disk_gb=self.disk_gb)
        if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]+[a-z0-9](/[^,\s]*)?", self.staging):
            raise InputError(f"dataflow.staging is {self.staging!r}; give a folder such as gs://bucket/pivotqa")
        if not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", self.name):
            raise InputError(f"dataflow.name is {self.name!r}; use small letters, digits and hyphens")
        object.__setattr__(self, "staging", self.staging.rstrip("/"))


@dataclass(frozen=True)
class RunConfig:
    output: str
    inputs: tuple[str, ...]
    extraction: ExtractSettings
    generation: GenerateSettings
    guards: Guards
    schedule: Schedule | None
    dataflow: Dataflow | None
    experiment: Experiment | None

    @property
    def gold(self) -> str | None:
        return self.experiment.gold if self.experiment else None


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

    def table_of(name: str, kind: Any) -> Any:
        required = tuple(field.name for field in fields(kind) if field.default is MISSING)
        return kind(**_checked(top[name], f"{name}.", get_type_hints(kind), required)) if name in top else None

    top = _checked(stored, "", _TOP, required=("output",))
    known = {"inputs": tuple[str, ...], **_EXTRACT, **_GENERATE, **_REUSE}
    corpus = with_models_found(_checked(top.get("corpus", {}), "corpus.", known, required=()))
    if ("inputs" in corpus) == ("schedule" in top):
        raise InputError("the input is given by corpus.inputs or by a [schedule] table; give exactly one")
    guards = some(corpus, _REUSE) | _checked(top.get("checks", {}), "checks.", _GUARDS, required=())
    guards |= {key: path(guards[key]) for key in ("previous", "latest") if key in guards}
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
        inputs=tuple(map(path, corpus.get("inputs", ()))),
        extraction=ExtractSettings(**some(corpus, _EXTRACT)),
        generation=GenerateSettings(**some(corpus, _GENERATE), **some(top, {"device": str})),
        guards=Guards(**guards),
        schedule=table_of("schedule", Schedule),
        dataflow=table_of("dataflow", Dataflow),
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
