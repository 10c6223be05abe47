import pytest
import torch

from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_linear import fast_linear
from qgcore.runtime.onednn import ACTIVATIONS

INT8 = Hardware(torch.device("cpu"), torch.float32, int8=True)
x86 = pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="int8 is chosen only with AVX2")


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_fast_layer_is_a_linear_layer_and_its_activation(monkeypatch, activation, packed):
    if not packed:
        monkeypatch.setattr(onednn, "has_linear", lambda *_: False)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 40).requires_grad_(False), 3 * torch.randn(2, 5, 24)
    fast = fast_linear(layer.weight, layer.bias, Hardware(torch.device("cpu"), torch.float32), activation)
    torch.testing.assert_close(fast(x), ACTIVATIONS[activation][0](layer(x)), atol=1e-5, rtol=1e-5)


@x86
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_int8_layer_is_close_for_rows_of_any_size(activation):
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 40, bias=False).requires_grad_(False)
    x = torch.randn(3, 5, 256) * torch.tensor([1e-3, 1.0, 1e4])[:, None, None]
    wanted = ACTIVATIONS[activation][0](layer(x))
    error = fast_linear(layer.weight, None, INT8, activation)(x) - wanted
    assert (error.norm(dim=-1) / wanted.norm(dim=-1)).max() < 0.04


@x86
def test_an_int8_layer_of_extremes_does_not_overflow_and_one_of_zeros_is_its_bias():
    x = torch.tensor([1.0, -1.0, 0.0])[:, None].expand(3, 512)
    actual = fast_linear(torch.ones(16, 512), torch.full((16,), 0.5), INT8)(x)
    torch.testing.assert_close(actual[:, 0], torch.tensor([512.5, -511.5, 0.5]))


@x86
def test_a_row_of_an_int8_layer_does_not_depend_on_its_batch():
    torch.manual_seed(0)
    fast, x = fast_linear(torch.randn(32, 64), None, INT8), torch.randn(4, 64)
    torch.testing.assert_close(fast(torch.cat([x, 1e3 * x]))[:4], fast(x))


@x86
def test_packed_and_plain_int8_weights_give_the_same_layer(monkeypatch):
    torch.manual_seed(0)
    weight = torch.randn(40, 96)
    x = torch.randn(7, 96)
    usual = fast_linear(weight, torch.ones(40), INT8)(x)
    monkeypatch.setattr(onednn, "_has_plain_int8_product", lambda: False)
    torch.testing.assert_close(fast_linear(weight, torch.ones(40), INT8)(x), usual)


@pytest.mark.parametrize("int8", [False, pytest.param(True, marks=x86)])
def test_a_gated_layer_multiplies_its_activated_first_half_by_its_second(int8):
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 2 * 37).requires_grad_(False)
    x = 3 * torch.randn(5, 256)
    gate, value = layer(x).chunk(2, dim=1)
    wanted = ACTIVATIONS["gelu"].module(gate) * value
    hardware = Hardware(torch.device("cpu"), torch.float32, int8)
    error = fast_linear(layer.weight, layer.bias, hardware, "gelu", gated=True)(x) - wanted
    assert error.norm() / wanted.norm() < (0.04 if int8 else 1e-5)
