import pytest
import torch

from qgcore.pivot.model.backbones import load_t5
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import ModelShape
from qgcore.storage import hub


@pytest.fixture
def untrained(tiny_t5):
    torch.manual_seed(0)
    return PivotModel(load_t5(hub.pin(tiny_t5)), ModelShape())


@pytest.fixture
def tokenizer(untrained):
    return untrained.tokenizer
