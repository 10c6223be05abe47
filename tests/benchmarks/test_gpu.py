import json

import pytest
import torch

from benchmarks import gpu

TINY = gpu.Scale(
    paragraphs=1,
    questions=2,
    epochs=1,
    t5={"vocab_size": 300, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_heads": 2, "num_layers": 2},
    roberta={"vocab_size": 300, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2},
    start_method="forkserver",
)


@pytest.fixture(scope="module", autouse=True)
def steps_without_beam_or_the_hub(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("packages")).joinpath("apache_beam.py").write_text("raise ImportError")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # a step's process takes this one's path
        patch.setenv("HF_HOME", str(folder))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


def gpu_test(folder, monkeypatch, body, mark="gpu"):
    monkeypatch.setattr(gpu, "TESTS", folder)
    (folder / "test_card.py").write_text(f"import pytest\n@pytest.mark.{mark}\ndef test_card(): {body}")
    (folder / "test_job.py").write_text("raise ImportError('there is no Beam')")


def test_every_step_runs_and_lands_in_one_file(tmp_path, monkeypatch):
    gpu_test(tmp_path, monkeypatch, "pass")
    gpu.run(str(tmp_path / "results.json"), "cpu", TINY)
    found = json.loads((tmp_path / "results.json").read_text())
    assert (found["failed"], found["machine"]["versions"]["torch"]) == ({}, torch.__version__)
    assert found["tests"].startswith("1 passed")
    assert found["weights"] == dict.fromkeys(["verifier", "small", "base"], "random")
    for size in ("small", "base"):
        assert list(found[f"{size}: generator"]["times_as_fast_as_transformers"]) == ["1 beams", "5 beams"]
        assert found[f"{size}: pairs"]["share_verified"] > 0
        assert found[f"{size}: training"]["steps"] == 1


def test_a_step_that_fails_is_recorded_and_the_next_one_runs(tmp_path, monkeypatch):
    gpu_test(tmp_path, monkeypatch, "assert 1 == 2")
    steps = gpu._Steps(str(tmp_path / "results.json"), TINY.start_method)
    steps.test()
    steps.measure("first", "machine", "tpu")
    steps.measure("second", "machine", "cpu")
    found = json.loads((tmp_path / "results.json").read_text())
    assert "assert 1 == 2" in "".join(found["failed"]["tests"])
    assert "device is" in "".join(found["failed"]["first"])
    assert found["second"]["hardware"].startswith("cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_without_a_gpu_it_says_so_and_writes_nothing(cli, tmp_path):
    run = cli("bench", "gpu", "--output", tmp_path / "results.json")
    assert (run.status, "torch cannot use a GPU" in run.error) == (1, True)
    assert not (tmp_path / "results.json").exists()
