import os
from types import SimpleNamespace

import pytest

from qgcore.runtime import threads


@pytest.fixture
def sixteen_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    (tmp_path / "cpu").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("quota", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_a_containers_quota_caps_the_cores(sixteen_cores, quota, cores):
    for name, text in quota.items():
        (sixteen_cores / name).write_text(text)
    assert threads.usable_cores() == cores


@pytest.mark.parametrize(("variable", "usable"), [("1", 1), ("4,2", 4), ("64", 16), ("", 16), ("0", 16)])
def test_omp_num_threads_caps_the_threads(sixteen_cores, monkeypatch, variable, usable):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.usable_threads() == usable


@pytest.mark.parametrize(
    ("limit", "usable"),
    [
        ({}, 10_000),
        ({"memory.max": "max\n"}, 10_000),
        ({"memory.max": "500\n"}, 500),
        ({"memory.max": "20000"}, 10_000),
    ],
)
def test_a_containers_limit_caps_the_memory(sixteen_cores, monkeypatch, limit, usable):
    monkeypatch.setattr(os, "sysconf", lambda _: 100)
    for name, text in limit.items():
        (sixteen_cores / name).write_text(text)
    assert threads.usable_memory() == usable


@pytest.mark.parametrize(("library", "calls"), [("glibc", [0]), ("musl", []), ("", [])])
def test_only_glibc_is_asked_to_release_memory(monkeypatch, library, calls):
    made = []
    monkeypatch.setattr(threads.platform, "libc_ver", lambda: (library, ""))
    monkeypatch.setattr(threads.ctypes, "CDLL", lambda _: SimpleNamespace(malloc_trim=made.append))
    threads.release_free_memory()
    assert made == calls
