from contextlib import nullcontext
from threading import Event
from unittest.mock import Mock

import pytest
import torch

from qgcore.runtime import cuda_graphs

CUDA = torch.device("cuda")


class Card:
    """Stands in for torch.cuda. As on a GPU, a step that is being captured is recorded and not run."""

    def __init__(self):
        self.capturing, self.error, self.ran, self.pools = False, None, [], []
        self.Stream = self.current_stream = Mock
        self.stream = nullcontext

    def CUDAGraph(self):
        return self

    def capture_begin(self, pool, capture_error_mode):
        self.capturing = True
        self.pools.append(pool)

    def capture_end(self):
        self.capturing = False

    def pool(self):
        return "pool"

    def replay(self):
        self.ran.append("replay")

    def step(self):
        if not self.capturing:
            self.ran.append("step")
        elif self.error:
            raise self.error


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "torch", Mock(cuda=(card := Card())))
    monkeypatch.setattr(cuda_graphs, "_failed", Event())
    monkeypatch.setattr(cuda_graphs, "_own", cuda_graphs._ThreadState())
    return card


def test_all_steps_but_the_first_are_replays_and_graphs_share_their_memory(card):
    for _ in range(2):
        cuda_graphs.repeat(card.step, 5, CUDA)
    assert card.ran == ["step", *["replay"] * 4] * 2
    assert card.pools == [None, "pool"]


def test_after_a_failed_capture_every_step_runs_uncaptured_and_it_is_said_once(card, caplog):
    card.error = RuntimeError("operation not permitted when stream is capturing")
    for _ in range(2):
        cuda_graphs.repeat(card.step, 5, CUDA)
    assert card.ran == ["step"] * 10
    assert len(card.pools) == caplog.text.count("without CUDA graphs") == 1


def test_a_capture_that_lacks_memory_is_tried_again_the_next_time(card):
    for card.error in (torch.OutOfMemoryError(), None):
        cuda_graphs.repeat(card.step, 5, CUDA)
    assert card.ran == ["step"] * 6 + ["replay"] * 4
