import pytest
import torch

from qgcore import hub
from qgcore.pivot.model import PivotModel
from qgcore.pivot.pretrained import load_backbone
from qgcore.pivot.settings import ModelShape


@pytest.fixture
def untrained(tiny_t5):
    torch.manual_seed(0)
    return PivotModel(load_backbone(hub.pin(tiny_t5)), ModelShape())


@pytest.fixture
def tokenizer(untrained):
    return untrained.tokenizer
