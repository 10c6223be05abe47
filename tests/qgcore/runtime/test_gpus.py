import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import torch

from qgcore.runtime import devices


@pytest.mark.parametrize(
    ("count", "gigabytes", "cores", "workers"),
    [(1, 80, 16, 3), (8, 80, 96, 24), (4, 24, 8, 8), (4, 24, 2, 4), (2, 24, 16, 4), (2, 4, 16, 2)],
)
def test_each_gpu_gets_the_workers_that_its_memory_and_the_cores_allow(fake_gpus, count, gigabytes, cores, workers):
    fake_gpus(count, gigabytes)
    assert devices.usual_workers(cores) == workers


def test_workers_take_the_gpus_in_turn_and_divide_their_memory(fake_gpus):
    fake_gpus(2)
    assert devices.shares(3) == (("0", 0.45), ("1", 0.9), ("0", 0.45))


def test_workers_keep_to_the_gpus_that_the_user_made_visible(fake_gpus, monkeypatch):
    fake_gpus(2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-8932f937,-1,2")  # CUDA stops at an index that it lacks
    assert [share.gpu for share in devices.shares(4)] == ["5", "GPU-8932f937"] * 2


def test_a_worker_sees_only_its_gpu_by_the_time_that_cuda_starts(monkeypatch):
    seen = []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(
        torch.cuda,
        "set_per_process_memory_fraction",
        lambda cap: seen.append((os.environ["CUDA_VISIBLE_DEVICES"], cap)),
    )
    devices.keep_to(devices.Share("1", 0.3))
    assert seen == [("1", 0.3)]


@pytest.mark.parametrize(("device", "expected"), [("cuda", [0, 0, 1, 1, 2, 2]), ("cpu", [None] * 6)])
def test_threads_spread_over_the_gpus_and_share_a_copy_on_each(fake_gpus, monkeypatch, device, expected):
    @contextmanager
    def chosen(gpu):
        current.gpu = gpu
        yield
        del current.gpu

    def load():
        loaded.append(getattr(current, "gpu", None))
        return loaded[-1]

    def work(_):
        all_started.wait()
        with models.acquire() as first:
            assert first == getattr(current, "gpu", None)
        with models.acquire() as second:
            assert second == first
        return first

    fake_gpus(3)
    monkeypatch.setattr(torch.cuda, "device", chosen)
    current, loaded, all_started = threading.local(), [], threading.Barrier(6)
    models = devices.OnEachGpu(load, device)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(work, range(6)), key=str) == expected
    assert len(loaded) == len(set(expected))


@pytest.mark.parametrize(("device", "must_wait"), [("cuda", True), ("cpu", False)])
def test_only_two_threads_use_a_gpu_at_a_time(fake_gpus, device, must_wait):
    def work():
        with models.acquire():
            entered.set()

    fake_gpus(1)
    models = devices.OnEachGpu(object, device)
    entered = threading.Event()
    with ExitStack() as held:
        for _ in range(devices.BATCHES_IN_FLIGHT):
            held.enter_context(models.acquire())
        threading.Thread(target=work).start()
        assert entered.wait(0.1 if must_wait else 10) != must_wait
    assert entered.wait(10)


@pytest.mark.parametrize(("free", "fraction", "per_batch"), [(70, 1.0, 37), (70, 0.25, 9), (10, 0.25, 7)])
def test_a_batch_gets_its_part_of_the_memory_that_the_process_can_reach(monkeypatch, free, fraction, per_batch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80))
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: fraction)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 6)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 2)
    assert devices.batch_memory.__wrapped__(torch.device("cuda")) == per_batch
