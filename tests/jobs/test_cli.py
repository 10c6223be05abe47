import subprocess
import sys

import pytest

from jobs.console import outline


def run_without(modules, *arguments):
    """Runs a command in a process in which the modules cannot be imported."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from jobs.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def test_help_loads_nothing_heavy():
    done = run_without(["torch", "apache_beam", "transformers", "pyarrow", "numpy"], "generate", "--help")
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
    assert (failed.status, failed.log) == (2, "pivotqa: unrecognized arguments: --fast; see `pivotqa --help`\n")


def test_a_users_text_cannot_steer_the_terminal():
    assert outline({"title": "a\x1b[2Jb\nc"}) == "title: a [2Jb c"
