import os

import pytest

from benchmarks import job
from benchmarks.job import Run


def test_the_steady_rate_leaves_out_the_quicker_start_up(monkeypatch):
    runs = iter([Run(2, 50.0, 900), Run(202, 60.0, 1000), Run(2, 10.0, 900)])  # the first downloads the models
    monkeypatch.setattr(job, "run_job", lambda *_: next(runs))
    result = job.time_pivotqa(["a", "b"], "corpus", "small")
    assert result["kept_a_cpu_second"] == {"steady": 4.0, "with_start_up": 3.37}
    assert (result["start_up_seconds"], result["peak_memory_mb"]) == (10, 1000)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the benchmark needs Linux")
def test_memory_is_compared_at_ten_times_the_paragraphs(monkeypatch):
    monkeypatch.setattr(job, "sample_paragraphs", lambda _, count, __: ["text"] * count)
    monkeypatch.setattr(job, "run_job", lambda texts, *_: Run(2 * len(texts), 9 + len(texts), 1000 + len(texts)))
    result = job.measure_memory("input", 10)
    assert result["peak_memory_mb"] == {"10 paragraphs": 1010, "100 paragraphs": 1100}
    assert result["peak_memory_growth"] == 1.09
