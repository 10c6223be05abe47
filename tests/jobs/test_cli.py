import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

from jobs.cli import main
from qgcore.metrics import answers


def run_without(modules, *arguments):
    """Runs a command in a process in which the modules cannot be imported."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from jobs.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def test_help_loads_nothing_heavy():
    done = run_without(
        ["torch", "apache_beam", "transformers", "pyarrow", "numpy", "pydantic", "rich"], "generate", "--help"
    )
    assert (done.returncode, "--per-paragraph" in done.stdout) == (0, True)


@pytest.mark.parametrize("command", ["model", "reader"])
def test_training_needs_neither_beam_nor_the_wikitext_parser(command, sample, tiny_t5, tiny_bert, tmp_path):
    options = {"model": ["--backbone", tiny_t5], "reader": ["--model", tiny_bert, "--gold"]}[command]
    arguments = [command, "train", "--epochs", "1", "--output", tmp_path, *options, sample / "train.json"]
    done = run_without(["apache_beam", "mwparserfromhell"], *arguments)
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("training") for line in done.stderr.splitlines())


def test_a_wrong_flag_is_one_line_and_status_2(cli):
    failed = cli("score", "a", "b", "--fast")
    assert (failed.status, failed.log) == (2, "pivotqa: No such option '--fast'; see `pivotqa score --help`\n")


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"pivotqa {version('pivotqa')}\n"


@pytest.fixture
def failing(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run(error, *before):
        def fail(*_):
            raise error

        monkeypatch.setattr(answers, "score_files", fail)
        return cli(*before, "score", "a", "b")

    return run


def test_an_unexpected_error_is_one_line_that_names_its_traceback(failing):
    failed = failing(KeyError("a\nb" * 500))
    assert (failed.status, failed.log.count("\n"), len(failed.log) < 400) == (1, 1, True)
    assert "in fail\n" in Path(failed.error.partition("its traceback is in ")[2]).read_text()


def test_an_unexpected_error_is_still_one_line_where_no_file_can_be_written(failing, tmp_path):
    tmp_path.rmdir()
    assert (
        failing(KeyError("a")).log == "pivotqa: unexpected error (KeyError: 'a'); pass --verbose to see its traceback\n"
    )


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_running_out_of_memory_says_so(failing, error):
    failed = failing(error)
    assert (failed.status, "ran out of memory" in failed.log) == (1, True)


def test_verbose_shows_the_traceback_for_that_command_only(failing):
    assert "in fail\n" in failing(KeyError("a"), "--verbose").log
    assert "in fail\n" not in failing(KeyError("a")).log


@pytest.mark.parametrize("verbose", [False, True])
def test_only_verbose_shows_the_libraries_and_the_workers(sample, tmp_path, verbose):
    """A library that logs as it is imported leaves a handler behind, which then prints all of Beam's records."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'apache_beam.io' "
        "and __import__('logging').warning('a library speaks'))"
    )
    paths = os.pathsep.join([str(tmp_path), str(sample.parent.parent)])
    command = [sys.executable, "-m", "jobs", "extract", sample / "dump.xml", "--output", tmp_path / "out"]
    command += ["--workers", "2", *["--verbose"] * verbose]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths})
    others = [line for line in done.stderr.splitlines() if not line.startswith(("reading: ", "writing: "))]
    assert done.returncode == 0, done.stderr
    if verbose:
        assert {"worker", "root:"} <= {line.split()[0] for line in others if line.strip()}
    else:
        assert others == []


def test_threads_are_limited_before_the_command_runs(cli, monkeypatch):
    limits = []
    for module in ("cli", "command"):
        monkeypatch.setattr(f"jobs.{module}.limit_threads", limits.append)
    for flags in (["--threads", 3], []):
        assert cli("reader", "train", "--output", "unwritten", *flags).status == 2
    assert limits == [3, None]


def test_a_secret_in_an_unexpected_error_is_neither_printed_nor_saved(failing):
    secret = "hunter2"
    failed = failing(KeyError(f"https://me:{secret}@example.org/a.json?sig={secret}"), "--verbose")
    saved = Path(failed.error.partition("its traceback is in ")[2]).read_text()
    assert (secret in failed.log + saved, "example.org/a.json" in saved) == (False, True)
