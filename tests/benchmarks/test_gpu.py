import json

import pytest
import torch

from benchmarks import gpu, gpu_steps
from benchmarks.__main__ import main

TINY = gpu_steps.Scale(
    paragraphs=1,
    questions=2,
    epochs=1,
    t5={"vocab_size": 300, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_heads": 2, "num_layers": 2},
    roberta={"vocab_size": 300, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2},
    start_method="forkserver",
)


@pytest.fixture(scope="module", autouse=True)
def steps_without_beam_or_the_hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "apache_beam.py").write_text("raise ImportError")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # a step's process takes this one's path
        patch.setenv("HF_HOME", str(folder))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


def write_gpu_test(folder, monkeypatch, body):
    monkeypatch.setattr(gpu, "GPU_TESTS", folder / "test_card.py")
    gpu.GPU_TESTS.write_text(f"import pytest\n@pytest.mark.gpu\ndef test_card(): {body}")


def test_every_step_runs_and_lands_in_one_file(tmp_path, monkeypatch):
    write_gpu_test(tmp_path, monkeypatch, "pass")
    gpu.run(str(tmp_path / "results.json"), device="cpu", scale=TINY)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["failed"], results["machine"]["versions"]["torch"]) == ({}, torch.__version__)
    assert results["tests"].startswith("1 passed")
    assert results["weights"] == dict.fromkeys(["verifier", "teacher", "small", "base"], "random")
    assert min(results[step]["questions_per_second"] for step in ("verifier", "teacher", "reader's training")) > 0
    for size in ("small", "base"):
        assert list(results[f"{size}: generator"]["times_as_fast_as_transformers"]) == ["1 beams", "5 beams"]
        assert results[f"{size}: pairs"]["share_verified"] > 0
        assert results[f"{size}: training"]["steps"] == 1


def test_a_step_that_fails_is_recorded_and_the_next_one_runs(tmp_path, monkeypatch):
    write_gpu_test(tmp_path, monkeypatch, "assert 1 == 2")
    steps = gpu.StepRunner(str(tmp_path / "results.json"), TINY.start_method)
    steps.run_tests()
    steps.measure("first", gpu_steps.describe_machine, "tpu")
    steps.measure("second", gpu_steps.describe_machine, "cpu")
    results = json.loads((tmp_path / "results.json").read_text())
    assert "assert 1 == 2" in "".join(results["failed"]["tests"])
    assert "device is" in "".join(results["failed"]["first"])
    assert results["second"]["hardware"].startswith("cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_without_a_gpu_it_says_so_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.__main__.limit_threads", lambda _: None)
    assert main(["gpu", "--output", str(tmp_path / "results.json")]) == 1
    assert "torch cannot use a GPU" in capsys.readouterr().err
    assert not (tmp_path / "results.json").exists()
