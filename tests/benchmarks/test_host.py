from functools import lru_cache

import pytest
import torch

from benchmarks import host
from qgcore import text
from qgcore.pairs.settings import GenerateSettings

DEVICE = torch.device("cpu")  # where the models are


def test_no_network_runs_while_the_host_is_timed(tiny_generator, tiny_reader, texts, monkeypatch):
    def watched(tokens, *arguments):
        looked_up.append(len(devices))
        return embedding(tokens, *arguments)

    class Counted(host.SimulatedDevice):
        def __enter__(self):
            devices.append(self)
            return super().__enter__()

    looked_up = []
    devices = []
    embedding = torch.nn.functional.embedding
    monkeypatch.setattr(torch.nn.functional, "embedding", watched)  # every network begins with one
    monkeypatch.setattr(host, "SimulatedDevice", Counted)
    models = {"model": tiny_generator, "reader": tiny_reader}
    result = host.time_host(texts[:3], GenerateSettings(filters=("quality",), device="cpu", **models))
    assert set(looked_up) == {0}
    assert result["candidates"] == 12
    assert result["a_candidate"]["reads_from_the_device"] > 0
    assert list(result["by_stage"]) == ["writer", "verifier", "filters_and_rows"]


def test_a_timed_run_finds_no_paragraph_in_a_cache(monkeypatch):
    monkeypatch.setattr(text, "words", lru_cache(maxsize=8)(text.words))
    text.words("A paragraph.")
    host.clear_text_caches()
    assert text.words.cache_info().currsize == 0


@pytest.mark.parametrize(
    ("work", "operations", "reads"),
    [
        (lambda _: torch.ones(3).add(1).tolist(), 0, 0),
        (lambda output: output.topk(2).values.add(1).tolist(), 2, 1),
        (lambda output: output.cpu().topk(2).values.add(1).tolist(), 0, 1),
        (lambda output: output.to("cpu", non_blocking=True).add(1), 0, 1),
        (lambda output: (output.cpu(), output.add(1)), 1, 1),
        (lambda output: torch.cat([torch.ones(3), output]).shape, 1, 0),
        (lambda _: float(torch.tensor([1, 2], device=DEVICE).sum()), 1, 1),
        (lambda _: torch.arange(3, device=DEVICE).add(1), 2, 0),
        (lambda _: ((tensor := torch.ones(3)).to(DEVICE).add(1), tensor.add(1)), 2, 0),
    ],
)
def test_only_operations_on_the_devices_tensors_are_the_devices(work, operations, reads):
    device = host.SimulatedDevice()
    output = device.run(lambda: {"logits": torch.ones(3)})["logits"]
    with device:
        work(output)
    assert (device.operations, device.reads) == (operations, reads)


def test_the_hosts_clock_stops_while_the_device_works(monkeypatch):
    spent = [1.0]
    monkeypatch.setattr(host.time, "process_time", lambda: sum(spent))
    device = host.SimulatedDevice()
    device.run(lambda: spent.append(100))
    spent.append(2)
    assert device.host_seconds() == 3
