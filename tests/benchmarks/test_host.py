from functools import lru_cache

import torch

from benchmarks import host
from qgcore import text
from qgcore.pairs.settings import GenerateSettings


def test_no_network_runs_while_the_host_is_timed(tiny_generator, tiny_reader, texts, monkeypatch):
    def watched(tokens, *arguments):
        looked_up.append(len(devices))
        return embedding(tokens, *arguments)

    class Counted(host.SimulatedDevice):
        def __enter__(self):
            devices.append(self)
            return super().__enter__()

    looked_up, devices, embedding = [], [], torch.nn.functional.embedding
    monkeypatch.setattr(torch.nn.functional, "embedding", watched)  # every network begins with one
    monkeypatch.setattr(host, "SimulatedDevice", Counted)
    models = {"model": tiny_generator, "scorer_models": {"reader": tiny_reader}}
    found = host.run(texts[:3], GenerateSettings(filters=("quality",), device="cpu", **models))
    assert set(looked_up) == {0}
    assert found["candidates"] == 12
    assert found["a_candidate"]["reads_from_the_device"] > 0
    assert list(found["by_stage"]) == ["writer", "verifier", "filters_and_rows"]


def test_a_timed_run_finds_no_paragraph_in_a_cache(monkeypatch):
    monkeypatch.setattr(text, "words", lru_cache(maxsize=8)(text.words))
    text.words("A paragraph.")
    host._forget_paragraphs()
    assert text.words.cache_info().currsize == 0
