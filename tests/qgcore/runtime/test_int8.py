import pytest
import torch
from torch.nn import functional as F

from qgcore.runtime import onednn
from qgcore.runtime.int8 import TrainedLinear

pytestmark = pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="int8 is chosen only with AVX2")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("without_vnni", [False, True])
def test_a_trained_layers_output_and_gradients_are_close_to_the_exact_ones(monkeypatch, without_vnni, dtype):
    if without_vnni:
        monkeypatch.setattr(onednn, "_has_plain_int8_product", lambda: False)
        monkeypatch.setattr(onednn, "int8_weight_levels", lambda: 63)
    torch.manual_seed(0)
    layer = torch.nn.Linear(72, 45)
    x = (torch.randn(301, 72) * torch.randn(301, 1).exp()).to(dtype).requires_grad_()
    gradient = (1e-4 * torch.randn(301, 45) * torch.randn(301, 1).exp()).to(dtype)  # a few tokens have most of it
    inputs = (x, layer.weight, layer.bias)

    def passes(output):
        return output, *torch.autograd.grad(output, inputs, gradient.to(output.dtype))

    exact = passes(F.linear(x.float(), layer.weight, layer.bias))
    for actual, expected in zip(passes(TrainedLinear.apply(*inputs, dtype)), exact, strict=True):
        assert (actual - expected).norm() / expected.norm() < 0.06
