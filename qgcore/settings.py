"""Declaring a setting once, and checking the values that users give for it.

A setting is a dataclass field that is annotated with `Setting`. Its flag, TOML key, Python keyword and entry in the
reference page all derive from that declaration. A field without the annotation is internal.
"""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from qgcore.errors import InputError

Settings = TypeVar("Settings")

_EXPECTED_BY_ERROR = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "a string",
    "bool_type": "true or false",
    "dict_type": "a table",
}


@dataclass(frozen=True)
class Setting:
    """The help and the limits of a setting. Its field gives its name, type and default."""

    help: str
    metavar: str | None = None
    ge: float | None = None
    le: float | None = None
    choices: Sequence[str] = ()
    # A path or a model is relative to its config file, and no output may be one of the inputs or models.
    role: Literal["input", "output", "model", "path"] | None = None
    flag: str | None = None  # only where the flag's word, such as "for", cannot be a name in Python

    @property
    def limits(self) -> str | None:
        """Describe the values that are allowed, as the end of a sentence that starts with "give"."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.ge is not None and self.le is not None:
            return f"a number between {self.ge} and {self.le}"
        if self.ge is not None:
            return f"{self.ge} or more"
        return None if self.le is None else f"{self.le} or less"

    def allows(self, value: Any) -> bool:
        """Tell whether a single value is within the limits."""
        if self.choices:
            return value in self.choices
        if not isinstance(value, int | float):
            return True
        return (self.ge is None or value >= self.ge) and (self.le is None or value <= self.le)


@dataclass(frozen=True)
class Parameter:
    """A declared setting, with all that its field says about it."""

    name: str
    annotation: Any
    default: Any = field(hash=False)  # MISSING if the setting is required
    setting: Setting
    section: str = ""  # the first line of the docstring of the class that declares it
    positional: bool = False

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def flag(self) -> str:
        return self.setting.flag or f"--{self.name.replace('_', '-')}"

    @property
    def is_list(self) -> bool:
        return get_origin(_without_none(self.annotation)) is Sequence

    @property
    def item_type(self) -> Any:
        """The type of the value, or of each item of a list."""
        annotation = _without_none(self.annotation)
        return get_args(annotation)[0] if self.is_list else annotation


Seed = Annotated[int, Setting("The random seed for samples, sampling and initial weights.", "S", ge=0)]
Device = Annotated[str, Setting("Where the models run; auto takes CUDA if present.", choices=("auto", "cpu", "cuda"))]
Threads = Annotated[
    int | None,
    Setting("Threads of each process that runs a model. By default, the usable cores within OMP_NUM_THREADS.", ge=1),
]
Overwrite = Annotated[bool, Setting("Replace different work that the output already holds.")]
DryRun = Annotated[bool, Setting("Time a small sample, estimate the whole time and disk, and write nothing.")]
Exclude = Annotated[
    Sequence[str],
    Setting(
        "Leave out the articles and passages of this test set, file of paragraphs or list of titles.",
        "FILE",
        role="input",
    ),
]


@dataclass(frozen=True, kw_only=True)
class DeviceSettings:
    """How it runs."""

    device: Device = "auto"


@dataclass(frozen=True, kw_only=True)
class RuntimeSettings(DeviceSettings):
    """How it runs."""

    threads: Threads = None


def parameters_of(settings_class: Any) -> dict[str, Parameter]:
    """List the settings that a dataclass declares or inherits, by name."""
    return _parameters_of(settings_class)


@cache
def _parameters_of(settings_class: type) -> dict[str, Parameter]:
    annotations = get_type_hints(settings_class, include_extras=True)
    parameters = {}
    for declared in fields(settings_class):
        if get_origin(annotations[declared.name]) is not Annotated:
            continue
        annotation, setting = get_args(annotations[declared.name])
        owner = next(base for base in settings_class.__mro__ if declared.name in vars(base).get("__annotations__", ()))
        section = (owner.__doc__ or "").partition("\n")[0].rstrip(".")
        default = declared.default if declared.default_factory is MISSING else declared.default_factory()
        parameters[declared.name] = Parameter(
            declared.name, annotation, default, setting, section, not declared.kw_only
        )
    return parameters


def select(settings_class: type[Settings], source: object) -> Settings:
    """Build one group of settings from the attributes of the same names in a larger one."""
    names = [declared.name for declared in fields(settings_class) if declared.name in parameters_of(type(source))]  # type: ignore[arg-type]
    return settings_class(**{name: getattr(source, name) for name in names})


def validate(values: Mapping[str, Any], parameters: Mapping[str, Parameter], prefix: str = "") -> dict[str, Any]:
    """Check the names, types and limits of the values that a user gave, and return them with lists as tuples.

    An error names the first setting that is wrong, with `prefix` before its name.
    """
    _check_names(values, parameters, prefix)
    return {name: _validated(value, parameters[name], prefix + name) for name, value in values.items()}


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Find the known name that a mistyped one is closest to, if any is close."""
    return next(iter(difflib.get_close_matches(name.lower(), list(known), n=1)), None)


def _check_names(values: Mapping[str, Any], parameters: Mapping[str, Parameter], prefix: str) -> None:
    for name in values:
        if name not in parameters:
            closest = did_you_mean(name, parameters)
            remedy = f"did you mean {prefix}{closest}?" if closest else f"the keys here are {', '.join(parameters)}"
            raise InputError(f"{prefix}{name} is not a setting; {remedy}")
    for parameter in parameters.values():
        if parameter.required and parameter.name not in values:
            raise InputError(f"{prefix}{parameter.name} is missing; add it")


def _validated(value: Any, parameter: Parameter, name: str) -> Any:
    if value is None and NoneType in get_args(parameter.annotation):
        return None
    if not parameter.is_list:
        return _validated_item(value, parameter, name)
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(_validated_item(item, parameter, name) for item in items)


def _validated_item(value: Any, parameter: Parameter, name: str) -> Any:
    from pydantic import ValidationError  # `--help` answers without it

    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    # A keyword, such as "all", may be in any letter case.
    is_keyword = isinstance(value, str) and (parameter.setting.choices or parameter.item_type is not str)
    try:
        value = _adapter(parameter.item_type).validate_python(value.lower() if is_keyword else value)
    except ValidationError as error:
        expected = [  # a union has an error for each of its types
            _EXPECTED_BY_ERROR.get(detail["type"]) or detail["msg"].removeprefix("Input should be ")
            for detail in error.errors()
        ]
        raise InputError(f"{name} is {value!r}; give {' or '.join(dict.fromkeys(expected))}") from error
    if parameter.setting.role and not value.strip():  # as from a shell variable that was never set
        raise InputError(f"{name} is empty; give a value, or leave it out")
    if not parameter.setting.allows(value):
        raise InputError(f"{name} is {value!r}; give {parameter.setting.limits}")
    return value


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(annotation, config=ConfigDict(strict=True, allow_inf_nan=False))


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType) and NoneType in get_args(annotation):
        return get_args(annotation)[0]
    return annotation
