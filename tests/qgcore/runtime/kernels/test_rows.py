import numpy as np
import pytest
import torch
from torch.nn import functional as F

from qgcore.runtime.kernels.rows import quantize, quantize_transposed, rescale, rms_norm
from qgcore.runtime.onednn import ACTIVATIONS

WIDTHS = [1, 16, 70]  # less than a vector, whole vectors on some processors, and vectors with a remainder


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_quantizing_rounds_to_the_nearest_step(dtype, width):
    torch.manual_seed(0)
    x = (torch.randn(5, width) * torch.tensor([[1e-6], [1], [1e4], [0], [-3]])).to(dtype)
    levels, scales = quantize(x)
    assert scales == pytest.approx(x.float().abs().amax(1).numpy() / 127, rel=1e-6, abs=1e-29)
    steps = levels.float() - 128
    assert (steps - x.float() / torch.from_numpy(scales)[:, None]).abs().max() <= 0.5001


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rescaling_applies_both_steps_the_bias_and_the_activation(dtype, activation):
    torch.manual_seed(0)
    products = torch.randint(-1000, 1000, (5, 70), dtype=torch.int32)
    scales = torch.tensor([1e-3, 1e-2, 1.0, 1e3, 0.0])
    zeros, steps, bias = columns = torch.stack([100 * torch.randn(70), torch.rand(70), torch.randn(70)])
    expected = ACTIVATIONS[activation].module((products - zeros) * scales[:, None] * steps + bias)
    actual = rescale(products, scales.numpy(), columns.numpy(), activation, False, dtype)
    assert actual.dtype == dtype
    torch.testing.assert_close(actual.float(), expected, atol=6e-4, rtol=max(1e-5, torch.finfo(dtype).eps / 2))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_norm_is_torchs(width):
    torch.manual_seed(0)
    x = torch.randn(3, 2, width) * torch.tensor([0, 1, 1e5])[:, None, None]
    weight = torch.randn(width)
    torch.testing.assert_close(rms_norm(x, weight, 1e-6), F.rms_norm(x, [width], weight, 1e-6))


def test_threads_do_not_change_a_result(monkeypatch):
    x = torch.randn(1000, 512, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    levels, scales = quantize(x)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    threaded_levels, threaded_scales = quantize(x)
    assert threaded_levels.equal(levels)
    assert np.array_equal(threaded_scales, scales)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_quantized_transpose_is_within_a_step_and_keeps_each_columns_sum(monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    x = torch.rand(3000, 110) / 1500  # as a softmax's gradient: far below a step, and balanced by one large value
    x[5] = -1
    x[:, 7] = 0
    factors = torch.rand(3000) + 1
    levels, scales = quantize_transposed(x, factors.numpy(), 63)
    errors = levels.float() - 128 - (x * factors[:, None]).T / torch.from_numpy(scales)[:, None]
    assert (levels.int() - 128).abs().max() <= 63
    assert errors.abs().max() <= 1.001
    assert errors.sum(1).abs().max() <= 0.51
