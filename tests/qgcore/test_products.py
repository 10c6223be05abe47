import pytest
import torch

from qgcore.device import Hardware
from qgcore.products import ACTIVATIONS, Product


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_product_is_a_linear_layer_and_its_activation(monkeypatch, activation, onednn):
    if not onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 40).requires_grad_(False), 3 * torch.randn(2, 5, 24)
    product = Product(layer.weight, layer.bias, Hardware(torch.device("cpu"), torch.float32), activation)
    torch.testing.assert_close(product(x), ACTIVATIONS[activation][0](layer(x)), atol=1e-5, rtol=1e-5)
