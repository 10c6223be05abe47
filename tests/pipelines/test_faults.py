"""Real processes that are killed, interrupted or refused their writes."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.build.claim import claim
from qgcore.build.job import prepare
from qgcore.build.phases.commit import commit_shard, entry_of
from qgcore.build.phases.generate import ShardContent
from qgcore.build.phases.plan import Shard
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus.shard_files import files_of, first_damage

UNFILTERED = ("--filters", "none", "--workers", 1)


@pytest.fixture
def unbroken(generate, rows_of, tmp_path):
    generate("unbroken", *UNFILTERED)
    return rows_of(tmp_path / "unbroken", "pairs")


@pytest.fixture
def arguments(generate, tiny_generator, tmp_path):
    """Those of the `generate` fixture."""
    options = "--model", tiny_generator, "--shard-size", 4, "--beams", 2, "--device", "cpu", "--filters", "none"
    return lambda output, *more: list(
        map(str, ["generate", tmp_path / "input.jsonl", "--output", tmp_path / output, *options, *more])
    )


def run_with_faults(runs):
    driver = Path(__file__).with_name("faulty_process.py")
    done = subprocess.run([sys.executable, driver], input=json.dumps(runs), capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def visible(folder):
    """Each file's identity on disk. A half-written one would not read."""
    paths = [path for table in ("paragraphs", "pairs", "rejected") for path in folder.glob(f"{table}/*")]
    assert all(len(pq.read_table(path, use_threads=False)) for path in paths)
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def test_a_run_killed_at_any_moment_resumes_to_the_same_rows(generate, arguments, unbroken, cli, rows_of, tmp_path):
    (whole,) = run_with_faults([{"arguments": arguments("counted", "--workers", 1)}])
    rng, total = random.Random(0), whole["operations"]
    # Most operations are selection's; the last are the shards' commits and the finish.
    moments = [*rng.sample(range(1, total), 4), *rng.sample(range(total - 120, total - 15), 8)]
    runs = [
        {"arguments": arguments(f"at{moment}-{n}", "--workers", 1), "kill_at": moment}
        for n, moment in enumerate(moments)
    ]
    assert [run["status"] for run in run_with_faults(runs)] == [-signal.SIGKILL] * 12
    left = set()
    for n, moment in enumerate(moments):
        folder = tmp_path / f"at{moment}-{n}"
        before = visible(folder)
        left.add(len(before))
        assert generate(folder.name, *UNFILTERED).status == cli("verify", folder).status == 0
        assert rows_of(folder, "pairs") == unbroken
        assert visible(folder).items() >= before.items()
    assert len(left) > 2


def test_a_full_disk_is_one_line_and_the_run_resumes(generate, arguments, unbroken, rows_of, tmp_path):
    (full,) = run_with_faults([{"arguments": arguments("out", "--workers", 1), "file_limit": 5000}])
    assert (full["status"], os.strerror(errno.EFBIG) in full["error"], "Traceback" in full["log"]) == (1, True, False)
    visible(tmp_path / "out")
    generate("out", *UNFILTERED)
    assert rows_of(tmp_path / "out", "pairs") == unbroken


def test_of_attempts_that_commit_a_shard_at_once_one_wins_whole(tmp_path, sample):
    job = prepare([str(sample / "dump.xml")], str(tmp_path), ExtractSettings(), None, RunChecks())
    job = claim(job, 1, overwrite=False).job

    def attempt(number):
        return commit_shard(job, ShardContent(Shard("s", 0, 1, 1, (), "", ()), pa.table({"url": [str(number)]})))

    with ThreadPoolExecutor(8) as pool:
        commits = list(pool.map(attempt, range(8)))
    assert commits == commits[:1] * 8
    assert first_damage(files_of(str(tmp_path), [entry_of(commits[0])])) is None


def test_two_launches_of_one_run_at_once_double_nothing(arguments, unbroken, cli, rows_of, tmp_path):
    runs = run_with_faults([{"arguments": arguments("out", "--workers", 1), "wait": wait} for wait in (False, True)])
    assert [run["status"] for run in runs] == [0, 0]
    assert (cli("verify", tmp_path / "out").status, rows_of(tmp_path / "out", "pairs")) == (0, unbroken)


def under_way(arguments, folder, connected=True):
    """A launcher with a worker that has started, or whose workers have `connected` and begun to extract."""
    command = [sys.executable, "-m", "jobs", *arguments(folder.name, "--workers", 2)]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    launcher = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c
    )
    ready = (folder / ".pivotqa/extract").exists if connected else psutil.Process(launcher.pid).children
    while not ready() and launcher.poll() is None:
        time.sleep(0.02)
    return launcher


def to_a_worker_first(launcher, number):
    psutil.Process(launcher).children()[0].send_signal(number)


@pytest.mark.parametrize("send", [os.killpg, os.kill, to_a_worker_first])
def test_ctrl_c_stops_the_workers_and_says_how_to_resume(arguments, cli, tmp_path, send):
    launcher = under_way(arguments, tmp_path / "out")
    send(launcher.pid, signal.SIGINT)
    log = launcher.communicate(timeout=120)[1]  # the pipe closes only once every worker is gone
    assert (launcher.returncode, "Traceback" in log) == (130, False)
    assert not (tmp_path / "out/manifest.json").exists()
    assert cli("status", tmp_path / "out").result["state"] == "stopped"
    assert log.splitlines()[-1].endswith("the same command goes on from the last saved work")


@pytest.mark.parametrize("connected", [True, False])
def test_a_killed_worker_fails_the_job_in_one_line(arguments, tmp_path, connected):
    launcher = under_way(arguments, tmp_path / "out", connected)
    psutil.Process(launcher.pid).children()[0].kill()
    log = launcher.communicate(timeout=120)[1]
    assert (launcher.returncode, "Traceback" in log) == (1, False)
    assert "a worker died" in log.splitlines()[-1]
