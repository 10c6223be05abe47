from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from qgcore.reader import fitting
from qgcore.reader.labels import own_label
from qgcore.reader.settings import ReaderSettings
from qgcore.runtime.devices import Hardware
from qgcore.runtime.lora import add_lora, merge_lora
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture
def adapted(tiny_reader, questions):
    def make(hardware):
        reader = fitting.load_for_training(hub.pin(tiny_reader), CPU, seed=0)
        reader.network.eval().base_model.requires_grad_(False)
        add_lora(reader.network.base_model, 4, hardware=hardware, transposed=True)
        for name, weight in reader.network.named_parameters():
            if name.endswith(".up"):
                torch.nn.init.normal_(weight, std=0.1)
        return reader, reader.make_windows([(questions[0].text, questions[0].context)])

    return make


def test_merging_keeps_the_logits_and_leaves_a_plain_network(adapted, tiny_reader):
    reader, windows = adapted(CPU)
    plain = fitting.load_for_training(hub.pin(tiny_reader), CPU, seed=0)
    before = reader.logits(windows)
    merge_lora(reader.network)
    plain.network.eval()
    torch.testing.assert_close(reader.logits(windows), before, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(before[0], plain.logits(windows)[0], atol=1e-2)
    assert reader.network.state_dict().keys() == plain.network.state_dict().keys()


def test_fixed_weights_in_int8_give_nearly_the_exact_gradient(adapted):
    def gradient(hardware):
        reader, windows = adapted(hardware)
        reader.logits(windows)[0].log_softmax(1)[0, 20].backward()
        return torch.cat([weight.grad.flatten() for weight in reader.network.parameters() if weight.requires_grad])

    assert torch.cosine_similarity(gradient(CPU), gradient(replace(CPU, int8=True)), dim=0) > 0.98


def test_a_steps_gradient_does_not_depend_on_its_parts(tiny_bert, questions, monkeypatch):
    def gradient(tokens_at_once):
        monkeypatch.setitem(fitting._TOKENS_AT_ONCE, str(CPU), tokens_at_once)
        reader = fitting.load_for_training(hub.pin(tiny_bert), CPU, seed=0)
        batch = questions[::6]
        weights = list(reader.network.eval().parameters())  # no dropout
        windows = reader.make_windows([(question.text, question.context) for question in batch])
        loss = fitting._backward(reader, [(w, own_label(batch[w.pair_index])) for w in windows], weights, CPU)
        return loss, [weight.grad for weight in weights]

    torch.testing.assert_close(gradient(1), gradient(100_000), atol=1e-5, rtol=1e-4)


def test_every_weight_learns_but_the_word_embeddings(tiny_bert, tiny_reader):
    before, after = (
        fitting.load_for_training(hub.pin(model), CPU, seed=0).network for model in (tiny_bert, tiny_reader)
    )
    unchanged = [name for name, weight in after.named_parameters() if weight.equal(before.get_parameter(name))]
    assert unchanged == ["bert.embeddings.word_embeddings.weight"]


@pytest.mark.parametrize(
    ("layers", "width", "was_trained", "rank", "rate"),
    [
        (6, 384, False, None, 1.5e-4),
        (6, 384, True, None, 7.5e-5),
        (6, 768, False, None, 5.1e-5),
        (12, 768, False, None, 3e-5),
        (48, 1536, False, None, 2e-5),
        (6, 768, True, 16, 5e-4),
    ],
)
def test_the_default_learning_rate_follows_the_model(layers, width, was_trained, rank, rate):
    config = SimpleNamespace(num_hidden_layers=layers, hidden_size=width)
    reader = SimpleNamespace(network=SimpleNamespace(config=config), was_trained=was_trained)
    assert fitting.with_defaults(ReaderSettings(rank=rank), reader).learning_rate == rate
    assert fitting.with_defaults(ReaderSettings(rank=rank, learning_rate=0.1), reader).learning_rate == 0.1
