"""Generating docs/reference.md from the commands' and the configs' declared settings. `make docs` runs this."""

from collections.abc import Iterable, Mapping

from jobs.command import Command
from jobs.commands import COMMANDS
from jobs.parser import help_of, sections_of, usage_of
from jobs.run.config import RunKeys, Schedule, check_keys, corpus_keys
from jobs.run.dataflow import Dataflow
from jobs.transfer.config import Grid, reader_keys
from qgcore.settings import Parameter, parameters_of

_INTRODUCTION = """\
# Reference

<!-- `make docs` writes this page from the settings' declarations. -->

Each flag is also a keyword of the [Python function](python.md) for its command, with underscores for hyphens. Every
command takes `--json`, `--verbose` and `--help`. A corpus job passes other options, such as `--runner`, to Beam.
"""


def reference_page() -> str:
    """Render every command and every config key as Markdown."""
    index = ", ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in COMMANDS)
    parts = [_INTRODUCTION, f"{index}, and [the config keys](#config-keys).\n"]
    first_uses: dict[Parameter, str] = {}
    parts += [_command_section(command, first_uses) for command in COMMANDS.values()]
    parts.append(
        "## Config keys\n\nPaths are relative to the config. A list of one value may be written as that value.\n"
    )
    tables: dict[str, Mapping[str, Parameter]] = {
        "The top level": parameters_of(RunKeys),
        "`[corpus]`": corpus_keys(),
        "`[checks]`": check_keys(),
        "`[schedule]`": parameters_of(Schedule),
        "`[dataflow]`": parameters_of(Dataflow),
        "`[reader]`": reader_keys(),
        "`[[grid]]`": parameters_of(Grid),
    }
    parts += [_config_section(title, keys.values(), first_uses) for title, keys in tables.items()]
    return "\n".join(parts)


def _command_section(command: Command, first_uses: dict[Parameter, str]) -> str:
    """Describe a command. A shared setting is described under the first command that has it, and only named later."""
    specific, *shared = sections_of(command).values()
    described = list(specific)
    repeated: list[Parameter] = []
    for parameter in (parameter for section in shared for parameter in section):
        is_first_use = first_uses.setdefault(parameter, command.name) == command.name
        (described if is_first_use else repeated).append(parameter)
    lines = [f"## {command.name}", "", command.summary, "", "```sh", command.example, "```", ""]
    lines += _table("Argument", {usage_of(parameter): help_of(parameter) for parameter in described})
    return "\n".join([*lines, *_cross_references({p: p.flag for p in repeated}, first_uses)])


def _config_section(title: str, parameters: Iterable[Parameter], first_uses: dict[Parameter, str]) -> str:
    described = {p.name: help_of(p).replace("may be repeated", "a list") for p in parameters if p not in first_uses}
    repeated = {p: p.name for p in parameters if p in first_uses}
    return "\n".join([f"### {title}", "", *_table("Key", described), *_cross_references(repeated, first_uses)])


def _table(heading: str, rows: Mapping[str, str]) -> list[str]:
    if not rows:
        return []
    return [f"| {heading} | Meaning |", "|---|---|", *(f"| `{name}` | {text} |" for name, text in rows.items()), ""]


def _cross_references(spellings: Mapping[Parameter, str], first_uses: Mapping[Parameter, str]) -> list[str]:
    lines = []
    for name in dict.fromkeys(first_uses[parameter] for parameter in spellings):
        listed = ", ".join(f"`{spelling}`" for p, spelling in spellings.items() if first_uses[p] == name)
        lines += [f"As in [`{name}`](#{name.replace(' ', '-')}): {listed}.", ""]
    return lines


if __name__ == "__main__":
    print(reference_page(), end="")
