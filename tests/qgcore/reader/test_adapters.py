from dataclasses import replace

import pytest
import torch

from qgcore.reader import fitting
from qgcore.reader.adapters import add_adapters, merge_adapters
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture
def adapted(tiny_reader, questions):
    def make(hardware):
        reader = fitting.load_for_training(hub.pin(tiny_reader), CPU, seed=0)
        add_adapters(reader.network, 4, hardware)
        for name, weight in reader.network.named_parameters():
            if name.endswith(".up"):
                torch.nn.init.normal_(weight, std=0.1)
        return reader, reader.cut([(questions[0].text, questions[0].context)])

    return make


def test_merging_keeps_the_logits_and_leaves_a_plain_network(adapted, tiny_reader):
    (reader, windows), plain = adapted(CPU), fitting.load_for_training(hub.pin(tiny_reader), CPU, seed=0)
    before = reader.logits(windows)
    merge_adapters(reader.network)
    reader.network.eval(), plain.network.eval()
    torch.testing.assert_close(reader.logits(windows), before, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(before[0], plain.logits(windows)[0], atol=1e-2)
    assert reader.network.state_dict().keys() == plain.network.state_dict().keys()


def test_fixed_weights_in_int8_give_nearly_the_exact_gradient(adapted):
    def gradient(hardware):
        reader, windows = adapted(hardware)
        reader.logits(windows)[0].log_softmax(1)[0, 20].backward()
        return torch.cat([weight.grad.flatten() for weight in reader.network.parameters() if weight.requires_grad])

    assert torch.cosine_similarity(gradient(CPU), gradient(replace(CPU, int8=True)), dim=0) > 0.98
