import json
import os
import signal
import threading
import time

import pytest
from distributed import LocalCluster


@pytest.fixture
def cluster():
    """A scheduler and two worker processes."""
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


def test_dask_gives_the_local_rows_even_when_a_worker_is_killed(generate, cluster, rows_of, tmp_path):
    options = "--filters", "none", "--shard-size", 1
    on_dask = *options, "--runner", "DaskRunner", "--dask_client_address", cluster.scheduler_address
    generate("local", *options, "--workers", 1)
    expected = [row["id"] for row in rows_of(tmp_path / "local", "pairs")]

    assert generate("dask", *on_dask).status == 0
    assert [row["id"] for row in rows_of(tmp_path / "dask", "pairs")] == expected
    with cluster.get_client() as client:
        assert list(client.run(lambda: "pipelines.inference" in __import__("sys").modules).values()) == [True, True]
        victim = min(client.run(os.getpid).values())

    def kill_midway():
        while not list(tmp_path.glob("killed/pairs/*")):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        at_the_kill.extend(tmp_path.glob("killed/manifest.json"))

    at_the_kill = []
    threading.Thread(target=kill_midway, daemon=True).start()
    assert generate("killed", *on_dask).status == 0
    assert ([row["id"] for row in rows_of(tmp_path / "killed", "pairs")], at_the_kill) == (expected, [])
    counts = [json.loads((tmp_path / name / "manifest.json").read_text())["counts"] for name in ("local", "killed")]
    assert counts[0] == counts[1]
