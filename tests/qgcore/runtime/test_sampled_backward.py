import pytest
import torch
from transformers import AutoConfig, AutoModel

from qgcore.runtime import sampled_backward
from qgcore.runtime.devices import Hardware
from qgcore.runtime.packed_training import tune_for_training
from qgcore.runtime.sampled_backward import Attention, sample_rows
from qgcore.runtime.training import dropout_mask


def test_a_sample_of_rows_is_small_unbiased_and_within_its_bound_on_variance():
    torch.manual_seed(0)
    gradient = torch.randn(200, 8) * (1.5 * torch.randn(200, 1)).exp()
    samples = [sample_rows(gradient) for _ in range(500)]
    estimates = torch.stack([torch.zeros_like(gradient).index_copy(0, *sample) for sample in samples])
    variance = (estimates - gradient).square().sum((1, 2)).mean()
    assert max(len(rows) for rows, _ in samples) < 100
    assert 0 < variance < gradient.square().sum() / 16
    assert (estimates.mean(0) - gradient).square().sum() < 2 * variance / len(samples)


@pytest.mark.parametrize("rows_with_gradient", [0, 3, 40])
def test_rows_that_are_zero_or_alike_are_sampled_exactly(rows_with_gradient):
    gradient = torch.zeros(40, 4)
    gradient[:rows_with_gradient] = 1
    assert torch.zeros_like(gradient).index_copy(0, *sample_rows(gradient)).equal(gradient)


def test_attention_has_the_exact_gradient_with_dropout_and_skipped_tokens():
    torch.manual_seed(0)
    query, key, value = inputs = [torch.randn(2, 7, 4, requires_grad=True) for _ in range(3)]
    mask = dropout_mask((2, 7, 7), 0.3, torch.float32)
    gradient = torch.randn(2, 7, 4) * torch.tensor([1, 0, 0, 1, 1, 0, 1]).unsqueeze(1)
    plain = ((query @ key.mT).softmax(-1) * mask) @ value
    ours = Attention.apply(query, key, value, mask)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(output, inputs, gradient) for output in (ours, plain)))


@pytest.mark.parametrize(
    ("kind", "activation", "dtype"),
    [("bert", "gelu", torch.float32), ("distilbert", "relu", torch.float32), ("roberta", "gelu", torch.bfloat16)],
)
def test_an_encoders_mean_gradient_is_that_of_transformers(kind, activation, dtype, monkeypatch):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    inner = {"intermediate_size": 24, "hidden_dim": 24, "hidden_act": activation, "activation": activation}
    rates = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")
    config = AutoConfig.for_model(kind, initializer_range=0.3, **sizes, **inner, **dict.fromkeys(rates, 0.0))
    network = AutoModel.from_config(config)
    tokens = torch.randint(2, 50, (2, 48))
    mask = torch.arange(48) < torch.tensor([[48], [30]])
    importance = (1.5 * torch.randn(78, 1)).exp() * torch.randn(78, 16)

    def gradient():
        network.zero_grad()
        (network(input_ids=tokens, attention_mask=mask).last_hidden_state[mask] * importance).sum().backward()
        return torch.cat([weight.grad.flatten() for weight in network.parameters() if weight.grad is not None])

    def error(estimate):
        return float((estimate - exact).norm() / exact.norm())

    exact = gradient()
    tune_for_training(network, Hardware(torch.device("cpu"), dtype))
    rounding = 1e-4 if dtype == torch.float32 else 0.05
    samples = torch.stack([gradient() for _ in range(25)])
    assert not samples[0].equal(samples[1])
    assert error(samples.mean(0)) < max(map(error, samples)) / 3 + rounding

    monkeypatch.setattr(sampled_backward, "_ROW_MULTIPLE", 1000)  # so every token is kept
    assert error(gradient()) < rounding
