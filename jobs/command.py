"""A command: one function that serves both the command line and Python, with the checks that every command gets."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from glob import has_magic
from itertools import product
from posixpath import basename
from typing import Any, ParamSpec, TypeVar

from jobs.formatting import format_result
from qgcore.errors import InputError
from qgcore.runtime.threads import limit_threads
from qgcore.settings import Parameter, parameters_of, validate
from qgcore.storage import files, outputs

Keywords = ParamSpec("Keywords")
Arguments = TypeVar("Arguments")
Result = TypeVar("Result")

# The files that make up a model or a corpus. Others, such as a reader's predictions, may be kept in its folder.
_MODEL_AND_CORPUS_FILES = (
    *(
        "*.safetensors",
        "*.checkpoint",
        "*.model",
        "*config.json",
        "*tokenizer*.json",
        "*_map.json",
        "vocab.*",
        "merges.txt",
    ),
    *("reader.json", "training-text.json", "pivot.json", "gate.json", "terms.json", "manifest.json", "shard-*.parquet"),
)


@dataclass(frozen=True)
class Command:
    """A command's function, the dataclass that declares its arguments, and how its result is printed."""

    name: str
    function: Callable[[Any], Any]
    arguments_class: Any
    example: str
    format: Callable[[Any], str] = format_result
    # Named sets of defaults. A command that has them takes a `preset`, and is told which settings were `given`.
    presets: Mapping[str, object] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.arguments_class)

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.function.__doc__ or "").partition("\n")[0]

    def arguments(self, values: Mapping[str, Any]) -> Any:
        """Check the values that a user gave, and fill in the defaults."""
        values = validate(values, self.parameters)
        if values.get("dry_run") and values.get("beam_args"):
            raise InputError(f"{values['beam_args'][0]} is no option of a dry run; see --help")
        self._require_safe_paths(values)
        if self.presets:
            preset = self.presets[values.get("preset", "default")]
            values = vars(preset) | values | {"given": frozenset(values)}
        return self.arguments_class(**values)

    def run(self, values: Mapping[str, Any]) -> Any:
        """Run the command, once its settings and paths have passed their checks."""
        arguments = self.arguments(values)
        if values.get("threads"):
            limit_threads(arguments.threads)
        return self.function(arguments)

    def _require_safe_paths(self, values: Mapping[str, Any]) -> None:
        """Refuse an output that is an input, another output, or a file of a model or corpus that is read."""
        written = list(self._paths(values, "output"))
        if not written:
            return
        inputs = list(filter(files.is_folder, self._paths(values, "model")))  # any other name is on the hub
        for pattern in self._paths(values, "input"):
            inputs += files.expand(pattern) if has_magic(pattern) else [pattern]
        outputs.require_distinct(inputs, written)
        for output, source in product(written, inputs):
            name = basename(outputs.resolve(output))
            if any(fnmatch(name, pattern) for pattern in _MODEL_AND_CORPUS_FILES) and outputs.is_inside(output, source):
                raise InputError(f"{output}: is part of the input {source}; choose another output")

    def _paths(self, values: Mapping[str, Any], role: str) -> Iterator[str]:
        for name, parameter in self.parameters.items():
            value = values.get(name, parameter.default)
            if parameter.setting.role == role and value:
                yield from value if parameter.is_list else [value]


REGISTRY: dict[str, Command] = {}


def command(
    name: str, arguments_class: Callable[Keywords, Arguments], example: str, **options: Any
) -> Callable[[Callable[[Arguments], Result]], Callable[Keywords, Result]]:
    """Register a function of one arguments object as a command, and turn it into a function of typed keywords."""

    def register(function: Callable[[Arguments], Result]) -> Callable[Keywords, Result]:
        registered = REGISTRY[name] = Command(name, function, arguments_class, example, **options)
        signature = _signature(registered)

        def call(*positional: Any, **keywords: Any) -> Result:
            return registered.run(signature.bind(*positional, **keywords).arguments)

        call.__name__ = call.__qualname__ = function.__name__
        call.__module__ = function.__module__
        call.__doc__ = _docstring(registered)
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return register


def _signature(command: Command) -> inspect.Signature:
    parameters = [
        inspect.Parameter(
            parameter.name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD if parameter.positional else inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if parameter.required else parameter.default,
            annotation=parameter.annotation,
        )
        for parameter in _required_first(command)
    ]
    return inspect.Signature(parameters, return_annotation=command.function.__annotations__["return"])


def _docstring(command: Command) -> str:
    """Insert the settings' help into the function's docstring, before its other sections."""
    description, separator, sections = inspect.cleandoc(command.function.__doc__ or "").partition("\n\nReturns:")
    entries = [
        textwrap.fill(
            f"{parameter.name}: {parameter.setting.help}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for parameter in _required_first(command)
    ]
    return "\n".join([description, "", "Args:", *entries]) + separator + sections


def _required_first(command: Command) -> list[Parameter]:
    return sorted(command.parameters.values(), key=lambda parameter: (not parameter.positional, not parameter.required))
