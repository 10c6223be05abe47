import io
import re
import subprocess
import sys

import pytest

from jobs import console
from qgcore import progress

TASK = "[bold]a[/] :smile: \x1b[2J"


@pytest.fixture
def shown(monkeypatch):
    """What three steps of work write to standard error."""

    def work(terminal):
        stream = io.StringIO()
        stream.isatty = lambda: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(progress, "_INTERVAL_SECONDS", 1e-9)
        monkeypatch.setattr(console, "_LOGGED_PROGRESS_SECONDS", 0)
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", "120")
        console.set_up()
        steps = progress.Progress(TASK, "steps", 3)
        for _ in range(3):
            steps.advance(1)
        steps.finish()
        return stream.getvalue()

    return work


def test_a_terminal_gets_a_bar_in_which_a_users_text_stays_text(shown):
    text = shown(terminal=True)
    assert re.search(r"━.*\[bold\]a\[/\] :smile:  \[2J: 2 of 3 steps", text)
    assert "\x1b[2J" not in text


def test_a_log_file_gets_plain_lines(shown):
    lines = shown(terminal=False).splitlines()
    assert [line.partition("2J: ")[2][:7] for line in lines] == ["1 of 3 ", "2 of 3 ", "3 of 3 ", "3 steps"]
    assert all(line.isprintable() for line in lines)


def test_the_hub_draws_no_bars_of_its_own(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS")
    script = "import jobs.cli; jobs.console.set_up(); from huggingface_hub.utils import tqdm; list(tqdm(range(3)))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
