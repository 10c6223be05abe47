"""The search under real CUDA graphs."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import torch

from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.beam_search import Search
from qgcore.pivot.decode.generation import generate
from qgcore.pivot.settings import Decoding
from qgcore.runtime import cuda_graphs
from qgcore.runtime.devices import choose

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]


@pytest.fixture
def ask(tiny_generator, texts, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_failed", Event())
    monkeypatch.setattr(cuda_graphs, "_own", cuda_graphs._ThreadState())
    model = load_model(tiny_generator).place(choose("cuda"), merge=True)
    return lambda decoding: [one[:5] for batch in generate(model, texts[:8], decoding) for one in batch.questions]


@pytest.mark.parametrize("decoding", [Decoding(beams=1), Decoding(beams=5), Decoding(temperature=1)])
def test_replays_give_the_questions_of_uncaptured_steps(ask, decoding):
    captured = ask(decoding)
    assert cuda_graphs._own.graph is not None
    assert not cuda_graphs._failed.is_set()
    cuda_graphs._failed.set()
    assert captured == ask(decoding) != []


def test_threads_that_share_a_model_capture_side_by_side(ask):
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(ask, [Decoding()] * 9)) == [ask(Decoding())] * 9
    assert not cuda_graphs._failed.is_set()


def test_a_step_that_cannot_be_captured_still_gives_its_questions(ask, monkeypatch, caplog):
    expected, step = ask(Decoding()), Search.step

    def waiting(search):
        step(search)
        search._position.item()

    monkeypatch.setattr(Search, "step", waiting)
    assert ask(Decoding()) == ask(Decoding()) == expected
    assert caplog.text.count("without CUDA graphs") == 1
