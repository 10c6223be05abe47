"""The command line's flags and help, which click derives from each command's settings."""

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

import click

from jobs.command import Command
from jobs.commands import COMMANDS, GROUPS
from qgcore.errors import InputError
from qgcore.settings import Parameter

_BEAM_ARGS = "beam_args"  # this setting has no flag, and takes the options that the command does not know
_METAVARS = {int: "N", float: "X"}
_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 120}


class Invocation(NamedTuple):
    """A parsed command line."""

    command: Command
    values: dict[str, Any]
    as_json: bool
    verbose: bool


def parse(argv: Sequence[str]) -> Invocation | None:
    """Parse a command line. Return None if it asked for help or the version, which has then been printed."""
    try:
        parsed = _build_parser().main(list(argv), "pivotqa", standalone_mode=False, windows_expand_args=False)
    except click.UsageError as error:
        message = " ".join(error.format_message().split()).rstrip(".?")
        raise InputError(f"{message}; see `{error.ctx.command_path if error.ctx else 'pivotqa'} --help`") from error
    return parsed if isinstance(parsed, Invocation) else None


def installed_version() -> str:
    try:
        return version("pivotqa")
    except PackageNotFoundError:  # `make gpu` runs from a checkout
        return "(not installed)"


def usage_of(parameter: Parameter) -> str:
    """Spell a setting as it is typed, such as `--sample N`, or `INPUT...` for a positional one."""
    if parameter.positional:
        name = _metavar(parameter) + ("..." if parameter.is_list else "")
        return name if parameter.required else f"[{name}]"
    return parameter.flag if parameter.item_type is bool else f"{parameter.flag} {_metavar(parameter)}"


def help_of(parameter: Parameter) -> str:
    """Give a setting's help, with its choices, limits and default."""
    notes = [parameter.setting.limits] if parameter.setting.choices or parameter.setting.le is not None else []
    if parameter.is_list and not parameter.positional:
        notes.append("may be repeated")
    if parameter.required and not parameter.positional:
        notes.append("required")
    elif not parameter.required and parameter.default not in (None, (), "") and parameter.default is not False:
        notes.append(f"default: {', '.join(map(str, parameter.default)) if parameter.is_list else parameter.default}")
    return parameter.setting.help + (f" [{'; '.join(map(str, notes))}]" if notes else "")


def sections_of(command: Command) -> dict[str, list[Parameter]]:
    """Group a command's settings under the headings of its help, with the command's own first."""
    sections: dict[str, list[Parameter]] = {"Arguments": []}
    for parameter in command.parameters.values():
        if parameter.name != _BEAM_ARGS:
            is_own = parameter.name in command.arguments_class.__annotations__
            sections.setdefault("Arguments" if is_own else parameter.section, []).append(parameter)
    return {title: parameters for title, parameters in sections.items() if parameters}


class _CommandParser(click.Command):
    def __init__(self, command: Command) -> None:
        self._command = command
        self._parameters = [parameter for section in sections_of(command).values() for parameter in section]
        as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON.")
        params = [*map(_click_parameter, self._parameters), as_json, _verbose_option()]
        super().__init__(
            command.name.split()[-1], _CONTEXT, params=params, help=command.summary, short_help=command.summary
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own_args, ctx.meta[_BEAM_ARGS] = self._split_off_beam_args(ctx, args)
        return super().parse_args(ctx, own_args)

    def invoke(self, ctx: click.Context) -> Invocation:
        values = {_BEAM_ARGS: ctx.meta[_BEAM_ARGS]} if ctx.meta[_BEAM_ARGS] else {}
        for parameter in self._parameters:
            value = ctx.params[parameter.name]
            if value in (None, ()) or value is False:
                continue
            if isinstance(value, tuple) and not parameter.is_list:
                if len(set(value)) > 1:
                    ctx.fail(f"{parameter.flag} is given twice, and takes one value")
                value = value[0]
            values[parameter.name] = value
        return Invocation(self._command, values, ctx.params["as_json"], ctx.meta.get("verbose", False))

    def _split_off_beam_args(self, ctx: click.Context, args: list[str]) -> tuple[list[str], list[str]]:
        """Take out the options that this command does not know, each with its value.

        It also refuses `--exclude a.json b.json INPUT`, in which b.json would become an input.
        """
        flags = {name for option in self.get_params(ctx) for name in option.opts}
        with_value = {p.flag: p for p in self._parameters if not p.positional and p.item_type is not bool}
        own_args: list[str] = []
        beam_args: list[str] = []
        positional_count = 0
        ambiguity = None
        remaining = list(args)
        while remaining and remaining[0] != "--":
            option = [remaining.pop(0)]
            name, has_value, _ = option[0].partition("=")
            if not name.startswith("--"):
                positional_count += 1
                own_args += option
                continue
            # click names the right spelling of --dry_run, which Beam would take for an option of its own.
            is_beams = _BEAM_ARGS in self._command.parameters and name.replace("_", "-") not in flags
            if remaining and not has_value and (name in with_value or (is_beams and _is_bare(remaining))):
                option.append(remaining.pop(0))
            if name in with_value and with_value[name].is_list and _is_bare(remaining):
                ambiguity = f"{remaining[0]} may be an input or another value of {name}; repeat {name} for each value"
            (beam_args if is_beams else own_args).extend(option)
        if ambiguity and positional_count > 1:
            ctx.fail(f"{ambiguity}, and put the inputs first")
        return own_args + remaining, beam_args

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        shown = [parameter for parameter in self._parameters if parameter.positional or parameter.required]
        return [*map(usage_of, shown), "[OPTIONS]"]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, parameters in sections_of(self._command).items():
            with formatter.section(title):
                formatter.write_dl([(usage_of(parameter), help_of(parameter)) for parameter in parameters])
        with formatter.section("Other options"):
            records = [option.get_help_record(ctx) for option in self.get_params(ctx)[len(self._parameters) :]]
            if _BEAM_ARGS in self._command.parameters:
                records.append(("--NAME=VALUE", self._command.parameters[_BEAM_ARGS].setting.help))
            formatter.write_dl(list(filter(None, records)))
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in self._command.example.splitlines()))

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write nothing, since `format_options` lists the positional arguments too."""


class _GroupParser(click.Group):
    def __init__(self, name: str, summary: str) -> None:
        super().__init__(
            name, context_settings=_CONTEXT, help=summary, params=[_verbose_option()], no_args_is_help=False
        )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, and not of the alphabet


def _build_parser() -> click.Group:
    root = _GroupParser("pivotqa", "Turn Wikipedia dumps or any text into question-answer pairs, and train readers.")
    click.version_option(installed_version(), message="%(prog)s %(version)s")(root)
    groups = {"": root} | {name: _GroupParser(name, summary) for name, summary in GROUPS.items()}
    for name, command in COMMANDS.items():
        group_name = name.rpartition(" ")[0]
        groups[group_name].add_command(_CommandParser(command))
        if group_name:
            root.add_command(groups[group_name])
    return root


def _click_parameter(parameter: Parameter) -> click.Parameter:
    if parameter.positional:
        count = -1 if parameter.is_list else 1
        return click.Argument([parameter.name], parameter.required, nargs=count, metavar=usage_of(parameter))
    names = [parameter.flag, parameter.name]
    if parameter.item_type is bool:
        return click.Option(names, is_flag=True)
    # Every option collects all of its values, so that a repeated one can be refused.
    return click.Option(names, type=parameter.item_type, multiple=True, required=parameter.required)


def _verbose_option() -> click.Option:
    def remember(ctx: click.Context, _: click.Parameter, verbose: bool) -> None:
        ctx.meta["verbose"] = verbose or ctx.meta.get("verbose", False)

    text = "Show tracebacks, the libraries' logs and the workers' output."
    return click.Option(["--verbose"], is_flag=True, expose_value=False, callback=remember, help=text)


def _metavar(parameter: Parameter) -> str:
    return parameter.setting.metavar or _METAVARS.get(parameter.item_type, parameter.name.upper())


def _is_bare(remaining: Sequence[str]) -> bool:
    return bool(remaining) and not remaining[0].startswith("--")
