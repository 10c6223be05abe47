import pytest
import torch
from torch import nn

from qgcore.runtime.devices import Hardware
from qgcore.runtime.lora import add_lora, merge_lora


@pytest.fixture(params=[{}, {"hardware": Hardware(torch.device("cpu"), torch.float32), "transposed": True}])
def adapted(request):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(5, 4)).requires_grad_(False)
    add_lora(network, 2, **request.param)
    nn.init.normal_(network[0].up)
    return network


def test_the_fused_gradients_equal_those_of_the_plain_formula(adapted):
    lora = adapted[0]
    x = torch.randn(2, 3, 5, requires_grad=True)
    update = lora.down @ lora.up if len(lora.down) == 5 else (lora.up @ lora.down).T
    inputs = (x, lora.down, lora.up)
    fused = torch.autograd.grad(lora(x).square().sum(), inputs)
    plain = torch.autograd.grad((lora.layer(x) + x @ update).square().sum(), inputs)
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-4)


def test_merging_leaves_a_plain_layer_with_the_same_output(adapted):
    x = torch.randn(3, 5)
    before = adapted(x)
    merge_lora(adapted)
    assert type(adapted[0]) is nn.Linear
    torch.testing.assert_close(adapted(x), before)


def test_mixed_precision_gives_float32_gradients(adapted):
    x = torch.randn(3, 5, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        output = adapted(x)
    output.float().sum().backward()
    assert {tensor.grad.dtype for tensor in (x, adapted[0].down, adapted[0].up)} == {torch.float32}


@pytest.mark.parametrize(("transposed", "down", "up"), [(False, (2, 5), (4, 2)), (True, (5, 2), (2, 4))])
def test_the_stored_names_and_shapes_are_those_of_existing_checkpoints(transposed, down, up):
    network = nn.Sequential(nn.Linear(5, 4))
    add_lora(network, 2, transposed=transposed)
    shapes = [(name, weight.shape) for name, weight in network.named_parameters()]
    assert shapes == [("0.down", down), ("0.up", up), ("0.layer.weight", (4, 5)), ("0.layer.bias", (4,))]
