"""The rules that hold for every command. They run over the whole table, so that a new command cannot miss one."""

import os
import shlex
from pathlib import Path

import pytest

from jobs.commands import COMMANDS
from jobs.parser import parse
from qgcore.errors import InputError

# These take their output from a config, and their own tests cover it.
WRITE_THROUGH_A_CONFIG = {"transfer", "run", "report"}
NO_PATHS = {("answer", "query")}


def with_role(command, *roles):
    return [parameter for parameter in command.parameters.values() if parameter.setting.role in roles]


def command_line(command, **values):
    """Spell out a command with these values, and with a placeholder for each other one that is required."""
    words = command.name.split()
    for name, parameter in sorted(command.parameters.items(), key=lambda item: not item[1].positional):
        if name in values or parameter.required:
            value = str(values.get(name, (parameter.setting.choices or [f"absent-{name}"])[0]))
            words += [value] if parameter.positional else [parameter.flag, value]
    return words


EVERY_COMMAND = pytest.mark.parametrize("command", COMMANDS.values(), ids=list(COMMANDS))
INPUTS_AND_OUTPUTS = [
    pytest.param(command, source, output, id=f"{command.name}-{source.name}-{output.name}")
    for command in COMMANDS.values()
    for source in with_role(command, "input", "model")
    for output in with_role(command, "output")
]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("command", "source", "output"), INPUTS_AND_OUTPUTS)
def test_an_input_is_never_an_output_under_any_name(cli, command, source, output):
    Path("other").mkdir()
    if source.setting.role == "model":
        Path("work").mkdir()
    else:
        Path("work").write_text("precious")
        os.link("work", "hard-link")
    Path("link").symlink_to("work")
    for alias in filter(os.path.exists, ["other/../work", "link", "hard-link"]):
        failed = cli(*command_line(command, **{source.name: "work", output.name: alias}), "--overwrite")
        assert (failed.status, "is both an input and an output" in failed.error) == (2, True), alias


def test_a_file_that_a_glob_matches_is_an_input(cli):
    Path("dev-1.json").write_text("precious")
    assert (
        "both an input"
        in cli("reader", "eval", "any", "dev-*.json", "--predictions", "dev-1.json", "--overwrite").error
    )


def test_a_models_own_file_is_no_output(cli):
    Path("reader").mkdir()
    failed = cli("reader", "eval", "reader", "dev.json", "--predictions", "reader/config.json", "--overwrite")
    assert "is part of the input" in failed.error


@pytest.mark.parametrize(
    "command", [c for c in COMMANDS.values() if len(with_role(c, "output")) > 1], ids=lambda c: c.name
)
def test_two_outputs_never_share_a_file(cli, command):
    first, second = with_role(command, "output")
    assert "two outputs" in cli(*command_line(command, **{first.name: "same", second.name: "./same"})).error


@EVERY_COMMAND
def test_exactly_the_commands_that_write_take_overwrite(command):
    writes = bool(with_role(command, "output")) or command.name in WRITE_THROUGH_A_CONFIG
    assert ("overwrite" in command.parameters) == writes


@EVERY_COMMAND
def test_every_path_declares_its_role(command):
    """Otherwise the rules above would pass it by."""
    for parameter in command.parameters.values():
        names_a_path = parameter.positional or parameter.setting.metavar in ("DIR", "FILE", "GOLD", "M", "PATH")
        if names_a_path and (command.name, parameter.name) not in NO_PATHS:
            assert parameter.setting.role, parameter.name


@EVERY_COMMAND
def test_a_flag_that_takes_one_value_is_refused_twice(command):
    for parameter in command.parameters.values():
        if not (parameter.positional or parameter.is_list or parameter.item_type is bool):
            with pytest.raises(InputError, match=f"{parameter.flag} is given twice"):
                parse([*command_line(command, **{parameter.name: 1}), parameter.flag, "2"])


@pytest.mark.parametrize("command", [c for c in COMMANDS.values() if "dry_run" in c.parameters], ids=lambda c: c.name)
@pytest.mark.parametrize(
    "flags", [["--dry-run", "--smaple", "5"], ["--dry_run=true"], ["--dry_run"], ["--dry-run=false"]]
)
def test_a_mistyped_flag_is_refused_in_a_dry_run_or_in_place_of_one(cli, command, flags):
    failed = cli(*command_line(command), *flags)
    assert (failed.status, "--smaple" in failed.error or "--dry-run" in failed.error) == (2, True)
    assert not os.listdir()


@EVERY_COMMAND
def test_a_value_past_its_limit_is_refused_before_any_file_is_read(cli, command):
    for parameter in command.parameters.values():
        lowest, highest = parameter.setting.ge, parameter.setting.le
        for value in [*([] if lowest is None else [lowest - 1]), *([] if highest is None else [highest + 1])]:
            failed = cli(*command_line(command, **{parameter.name: value}))
            assert (failed.status, failed.error.startswith(f"pivotqa: {parameter.name} is ")) == (2, True)


@EVERY_COMMAND
def test_an_empty_path_is_refused(cli, command):
    for parameter in with_role(command, "input", "output", "model"):
        assert f"{parameter.name} is empty" in cli(*command_line(command, **{parameter.name: ""})).error


@EVERY_COMMAND
def test_a_command_that_runs_a_model_takes_threads(command):
    assert "threads" in command.parameters or "device" not in command.parameters


@EVERY_COMMAND
def test_the_help_has_examples_that_the_command_accepts(command, capsys):
    assert parse([*command.name.split(), "--help"]) is None
    for example in capsys.readouterr().out.partition("\nExample:\n")[2].splitlines() or [""]:
        invocation = parse(shlex.split(example)[1:])
        assert (invocation.command, "beam_args" in invocation.values) == (command, False)
        command.arguments(invocation.values)


@pytest.mark.parametrize("words", ["--exclude a.json b.json in.md", "in.md --exclude a.json b.json", "--include=a b c"])
def test_a_second_value_of_a_repeatable_flag_never_becomes_an_input(words):
    with pytest.raises(InputError, match="may be an input or another value"):
        parse(["generate", *words.split(), "--output", "out"])


def test_inputs_flags_and_beams_options_may_come_in_any_order():
    words = "--exclude a.json --runner dask in.md --exclude b.json --no_auth --output out more.md --job_name=x"
    assert parse(["generate", *words.split(), "--min-question-score", "-0.6"]).values == {
        "inputs": ("in.md", "more.md"),
        "output": "out",
        "exclude": ("a.json", "b.json"),
        "min_question_score": -0.6,
        "beam_args": ["--runner", "dask", "--no_auth", "--job_name=x"],
    }
