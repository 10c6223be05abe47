from types import SimpleNamespace

import pytest

from pipelines import options, worker
from qgcore.build.settings import LaunchSettings
from qgcore.runtime import devices


def execution(device="auto", **launch):
    return options.choose_execution(
        SimpleNamespace(generation=SimpleNamespace(device=device), runs_models=True), 1, LaunchSettings(**launch)
    )


@pytest.fixture(autouse=True)
def two_gpus_and_eight_cores(fake_gpus, monkeypatch):
    fake_gpus(2)
    monkeypatch.setattr(options, "usable_cores", lambda: 8)


@pytest.mark.parametrize(
    ("launch", "used"),
    [({}, "010101"), ({"workers": 3}, "010"), ({"threads": 4}, "01"), ({"workers": 1}, ""), ({"device": "cpu"}, "")],
)
def test_a_local_job_gives_each_worker_process_a_gpu(launch, used):
    assert "".join(share.gpu for share in execution(**launch).gpu_shares) == used


def test_each_process_that_beam_starts_takes_its_own_share(monkeypatch):
    taken, chosen = [], execution()
    monkeypatch.setattr(devices, "keep_to", taken.append)
    for number in range(7, 13):  # Beam counts on from the workers of a process's earlier jobs
        monkeypatch.setenv("WORKER_ID", f"worker_{number}")
        worker.take_gpu_share(chosen.gpu_shares)
    assert chosen.own_processes
    assert sorted(taken) == sorted(chosen.gpu_shares)


@pytest.mark.parametrize(("gigabytes", "workers"), [(64, 8), (12, 6), (2, 1)])
def test_a_cpus_default_workers_fit_its_memory(monkeypatch, gigabytes, workers):
    monkeypatch.setattr(options, "usable_memory", lambda: gigabytes << 30)
    assert execution("cpu").options.get_all_options()["direct_num_workers"] == workers
