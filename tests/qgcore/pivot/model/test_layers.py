import torch

from qgcore.pivot.model.layers import Linear


def test_the_fused_low_rank_gradients_are_autograds():
    torch.manual_seed(0)
    layer, x = Linear(5, 4, rank=2), torch.randn(2, 3, 5, requires_grad=True)
    layer.weight = torch.nn.Parameter(torch.randn(4, 5), requires_grad=False)
    torch.nn.init.normal_(layer.up)
    inputs, plain = (x, layer.down, layer.up), x @ (layer.weight + layer.up @ layer.down).T
    fused, expected = (torch.autograd.grad(y.square().sum(), inputs) for y in (layer(x), plain))
    torch.testing.assert_close(fused, expected, atol=1e-4, rtol=1e-4)
