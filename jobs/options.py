"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NoReturn, TypeVar

from qgcore.errors import InputError

Settings = TypeVar("Settings")
Args = argparse.Namespace
Result = dict[str, Any]


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


class Commands:
    """A level of subcommands."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(metavar="COMMAND", required=True)

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._parsers.add_parser(name, help=summary, description=summary))

    def add(self, name: str, summary: str, run: Callable[[Args], Result | list[Result]]) -> argparse.ArgumentParser:
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run)
        return parser


def add_setting(parser: argparse.ArgumentParser, settings: type, name: str, kind: Any, metavar: str, text: str) -> None:
    """A flag for a field of a settings class, which alone states the default."""
    default = getattr(settings, name)
    shown = ",".join(default) if isinstance(default, tuple) else default
    suffix = "" if default is None else f" (default: {shown})"
    parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, default=default, help=text + suffix)


def settings_from(args: Args, settings: type[Settings]) -> Settings:
    given = {field.name: getattr(args, field.name) for field in fields(settings) if field.name in args}  # type: ignore[arg-type]
    return settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to write")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help="default: CUDA if present")


def add_exclude(parser: argparse.ArgumentParser) -> None:
    text = "leave out the articles of this SQuAD-format file, or of a .txt file of titles; may be repeated"
    parser.add_argument("--exclude", action="append", default=[], metavar="SQUAD", help=text)


def add_execution(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="local processes (default: by the machine's cores)")
    parser.add_argument("--overwrite", action="store_true", help="replace the corpus in the output folder")
    parser.set_defaults(beam_args=[])
    parser.epilog = "Beam's own options, such as --runner, pass through. The same command resumes a killed run."
