import pytest
import torch
from torch.nn import functional as F

from qgcore.runtime.kernels.attention import attend_packed


def attend_one_by_one(lengths, heads, qkv, scale, bias):
    outputs = []
    for sequence in qkv.split(lengths):
        query, key, value = sequence.unflatten(1, (3, heads, qkv.shape[1] // 3 // heads)).permute(1, 2, 0, 3)
        positions = torch.arange(len(sequence))
        mask = None if bias is None else bias[:, positions - positions[:, None] + bias.shape[1] // 2]
        outputs.append(F.scaled_dot_product_attention(query, key, value, mask, scale=scale).transpose(0, 1).flatten(1))
    return torch.cat(outputs)


@pytest.mark.parametrize(("scale", "has_bias"), [(None, False), (1.0, True)])
@pytest.mark.parametrize(("lengths", "head_width"), [([1], 4), ([5, 0, 33, 64], 8), ([70, 3, 31], 64), ([18], 40)])
def test_outputs_and_gradients_are_those_of_each_sequence_alone(lengths, head_width, scale, has_bias):
    torch.manual_seed(0)
    qkv = torch.randn(sum(lengths), 3 * 3 * head_width, requires_grad=True)
    bias = 3 * torch.randn(3, 2 * 75 - 1) if has_bias else None
    actual = attend_packed(lengths, 3, qkv, scale, bias)
    expected = attend_one_by_one(lengths, 3, qkv, scale, bias)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradient = torch.randn_like(expected)
    gradients = [torch.autograd.grad(output, qkv, gradient) for output in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=5e-4, rtol=1e-4)


def test_scores_far_apart_neither_overflow_nor_vanish():
    torch.manual_seed(0)
    qkv = torch.randn(20, 3 * 8) * torch.tensor([100.0, 100.0, 1.0]).repeat_interleave(8)
    torch.testing.assert_close(attend_packed([20], 1, qkv), attend_one_by_one([20], 1, qkv, None, None))


def test_threads_do_not_change_the_attention(monkeypatch):
    qkv = torch.randn(300, 3 * 6 * 64, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    alone = attend_packed([200, 100], 6, qkv)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    assert attend_packed([200, 100], 6, qkv).equal(alone)
