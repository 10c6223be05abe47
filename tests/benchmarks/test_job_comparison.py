import os

import pytest

from benchmarks import job_comparison, memory, one_core
from benchmarks.one_core import Run
from qgcore.errors import PivotQAError

RELEASE = """
import json, pathlib, sys
(corpus := pathlib.Path(sys.argv[sys.argv.index("--output") + 1])).mkdir()
counts = {"paragraphs": {"kept": 2}, "pairs": {"kept": 77}}
manifest = {"format_version": 1, "recipe": {}, "inputs": [], "shards": [], "counts": counts}
(corpus / "manifest.json").write_text(json.dumps(manifest))
"""


def test_the_release_runs_from_its_checkout_and_must_take_every_paragraph(tmp_path):
    (package := tmp_path / "release/jobs").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(RELEASE)
    assert one_core.generate(["a", "b"], str(tmp_path / "whole"), str(package.parent)).kept == 77
    with pytest.raises(PivotQAError, match="taken"):
        one_core.generate(["a", "b", "c"], str(tmp_path / "short"), str(package.parent))


def test_a_folder_that_is_no_checkout_is_refused_before_any_work(cli, tmp_path):
    run = cli("bench", "job", "absent.jsonl", "--release", tmp_path)
    assert (run.status, "is no checkout" in run.error) == (2, True)


def test_the_steady_rate_leaves_out_the_quicker_start_up(monkeypatch):
    runs = iter([Run(2, 50.0, 900), Run(202, 60.0, 1000), Run(2, 10.0, 900)])  # the first downloads the models
    monkeypatch.setattr(job_comparison, "generate", lambda *_: next(runs))
    found = job_comparison._rates(["a", "b"], "corpus", None)
    assert found["kept_a_cpu_second"] == {"steady": 4.0, "with_start_up": 3.37}
    assert (found["start_up_seconds"], found["peak_memory_mb"]) == (10, 1000)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the benchmark needs Linux")
def test_memory_is_compared_at_ten_times_the_paragraphs(monkeypatch):
    monkeypatch.setattr(memory, "sample", lambda _, count, __: ["text"] * count)
    monkeypatch.setattr(memory, "generate", lambda texts, *_: Run(2 * len(texts), 9 + len(texts), 1000 + len(texts)))
    found = memory.run("input", 10)
    assert found["peak_memory_mb"] == {"10 paragraphs": 1010, "100 paragraphs": 1100}
    assert (found["peak_memory_growth"], found["kept_a_cpu_second"]) == (1.09, 2)
