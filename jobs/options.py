"""The command line's parser, and flags that several commands share."""

import argparse
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any, NoReturn, TypeVar

from jobs.outline import Result as Result
from jobs.outline import outline
from qgcore.errors import InputError

Settings = TypeVar("Settings")
Args = argparse.Namespace
Flags = argparse._ActionsContainer  # a parser, or a section of its help

_RUNNING = "how it runs"


class _Help(argparse.HelpFormatter):
    """The usage line has only what is required, and an example keeps its lines."""

    def add_usage(self, usage: Any, actions: Iterable[argparse.Action], groups: Any, prefix: Any = None) -> None:
        shown = [action for action in actions if action.required or not action.option_strings]
        if prefix is None:  # otherwise argparse is naming a subcommand
            shown.append(argparse.Action(["options"], dest="", nargs=0))
        super().add_usage(usage, shown, groups, prefix)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        wrap = textwrap.TextWrapper(width, indent, indent).fill
        return "\n".join(line if line.startswith(" ") else wrap(line) for line in text.splitlines())


class Parser(argparse.ArgumentParser):
    def __init__(self, example: str = "", **options: Any) -> None:
        epilog = f"example:\n{textwrap.indent(example, '  ')}" if example else None
        super().__init__(allow_abbrev=False, formatter_class=_Help, epilog=epilog, **options)
        self._sections: dict[str, Flags] = {}
        # Without a default, a subcommand cannot undo the flag where it was given before its name.
        text = "show tracebacks, the libraries' logs and the workers' output"
        self.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=text)

    def section(self, title: str) -> Flags:
        """The flags under one heading of the help."""
        if title not in self._sections:
            self._sections[title] = self.add_argument_group(title)
        return self._sections[title]

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


class Commands:
    """A level of subcommands."""

    def __init__(self, parser: Parser) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def group(self, name: str, summary: str, example: str = "") -> "Commands":
        return Commands(self._parsers.add_parser(name, help=summary, description=summary, example=example))

    def add(
        self,
        name: str,
        summary: str,
        run: Callable[[Args], Result | list[Result]],
        example: str = "",
        show: Callable[[Result], str] = outline,
    ) -> Parser:
        """`show` turns the result into text, unless --json is given."""
        parser = self._parsers.add_parser(name, help=summary, description=summary, example=example)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run, show=show)
        return parser


def add_setting(flags: Flags, settings: type, name: str, kind: Any, metavar: str, text: str) -> None:
    """A flag for a field of a settings class, which alone states the default."""
    default = getattr(settings, name)
    shown = ",".join(default) if isinstance(default, tuple) else default
    suffix = "" if default is None else f" (default: {shown})"
    flags.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, default=default, help=text + suffix)


def settings_from(args: Args, settings: type[Settings]) -> Settings:
    given = {field.name: getattr(args, field.name) for field in fields(settings) if field.name in args}  # type: ignore[arg-type]
    return settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})


def add_output(flags: Flags) -> None:
    flags.add_argument("--output", required=True, metavar="DIR", help="the folder to write")


def add_exclude(flags: Flags) -> None:
    text = "leave out the articles of this SQuAD-format file, or of a .txt file of titles; may be repeated"
    flags.add_argument("--exclude", action="append", default=[], metavar="SQUAD", help=text)


def add_device(parser: Parser, threads: int | None = None) -> None:
    """For a command that runs a model."""
    text = "default: CUDA if present"
    parser.section(_RUNNING).add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help=text)
    add_threads(parser, threads)


def add_threads(parser: Parser, default: int | None = None) -> None:
    text = f"of each process that runs a model (default: {default or 'the usable cores, within OMP_NUM_THREADS'})"
    parser.section(_RUNNING).add_argument("--threads", type=int, default=default, metavar="N", help=text)


def add_execution(parser: Parser) -> None:
    """For a command that runs a corpus job."""
    text = "The same command resumes a killed run. Beam's own options, such as --runner, pass through."
    flags = parser.section(_RUNNING)
    flags.description = text
    flags.add_argument("--workers", type=int, metavar="N", help="local processes (default: by the machine's cores)")
    flags.add_argument("--overwrite", action="store_true", help="replace the corpus in the output folder")
    parser.set_defaults(beam_args=[])
