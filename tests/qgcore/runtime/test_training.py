import pytest
import torch

from qgcore.runtime.training import FastDropout, dropout


def test_dropout_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(100_000)
    torch.manual_seed(0)
    dropped = dropout(ones, 0.2)
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    torch.manual_seed(0)
    with FastDropout():
        assert torch.equal(torch.nn.Dropout(0.2)(ones), dropped)
        assert torch.equal(torch.nn.Dropout(0.2).eval()(ones), ones)
