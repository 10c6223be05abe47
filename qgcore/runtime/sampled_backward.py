"""A transformer's layers, whose backward pass visits only a sample of the tokens.

A reader's loss concerns few tokens: those of the question, and those near its likely answers. The others have gradients
near zero, yet cost as much. So each layer keeps a token with a probability in proportion to its gradient's norm, and
scales it by the inverse. The forward pass is exact, and the gradient is unbiased.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A token is sure to be kept if its gradient's norm is this many times their root mean square. The variance that
# sampling adds to a layer's gradient is then at most a quarter of its square, as a share of the squared norm.
_SURE_NORM = 0.5
_ROW_MULTIPLE = 16  # oneDNN compiles a kernel for each new shape


def sample_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Draw rows of a [tokens, width] gradient by priority sampling. Return their indexes and their scaled values."""
    norms = torch.linalg.vector_norm(gradient, dim=1, dtype=torch.float32)
    sure_norm = _SURE_NORM * norms.square().mean().sqrt()
    expected = float((norms / sure_norm).nan_to_num(1.0).clamp(max=1).sum())
    count = _ROW_MULTIPLE * math.ceil(expected / _ROW_MULTIPLE)
    if count >= len(gradient):
        return torch.arange(len(gradient)), gradient
    priorities, rows = (norms / (1 - torch.rand(len(norms)))).topk(count + 1)
    rows = rows[:count]
    scales = (priorities[count] / norms[rows]).nan_to_num(1.0).clamp(min=1)
    return rows, gradient.index_select(0, rows).mul_(scales.unsqueeze(1))


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """Apply a linear layer to [tokens, width], in the precision of `x`."""
    return _Linear.apply(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))


def feed_forward(up: nn.Linear, down: nn.Linear, x: Tensor) -> Tensor:
    """Compute down(GELU(up(x))) for [tokens, width], in the precision of `x`."""
    return _FeedForward.apply(x, *(weight.to(x.dtype) for weight in (up.weight, up.bias, down.weight, down.bias)))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        x, weight = ctx.saved_tensors
        rows, gradient = sample_rows(gradient)
        x_gradient = torch.zeros_like(x).index_copy_(0, rows, gradient @ weight)
        return x_gradient, *_weight_gradients(gradient, x, rows)


class _FeedForward(torch.autograd.Function):
    """Both products share one sample, so the wide gradient between them is never laid out for all tokens."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor) -> Tensor:
        hidden = F.linear(x, up, up_bias)
        activated = F.gelu(hidden)
        ctx.save_for_backward(x, up, hidden, activated, down)
        return F.linear(activated, down, down_bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        x, up, hidden, activated, down = ctx.saved_tensors
        rows, gradient = sample_rows(gradient)
        hidden_gradient = torch.ops.aten.gelu_backward(gradient @ down, hidden.index_select(0, rows))
        x_gradient = torch.zeros_like(x).index_copy_(0, rows, hidden_gradient @ up)
        return x_gradient, *_weight_gradients(hidden_gradient, x, rows), *_weight_gradients(gradient, activated, rows)


def _weight_gradients(gradient: Tensor, x: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the gradients of a linear layer's weight and bias, from the gradient of some rows of its output."""
    return gradient.T @ x.index_select(0, rows), gradient.sum(0)


class Attention(torch.autograd.Function):
    """Self-attention within one sequence. Its backward pass skips the tokens that the next layer's sample left out.

    The query, which is scaled already, the key and the value are [heads, tokens, head width]. `mask` is dropout's
    factor for each attention weight.
    """

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        weights = (query @ key.mT).softmax(-1)
        ctx.save_for_backward(query, key, value, weights, mask)
        return (weights * mask) @ value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, weights, mask = ctx.saved_tensors
        (rows,) = gradient.abs().amax((0, 2)).nonzero(as_tuple=True)
        gradient, weights, mask, sampled_query = (x.index_select(1, rows) for x in (gradient, weights, mask, query))
        dropped = weights * mask
        value_gradient = dropped.mT @ gradient
        score_gradient = (gradient @ value.mT).mul_(dropped)
        score_gradient.addcmul_(weights, score_gradient.sum(-1, keepdim=True), value=-1)  # softmax's Jacobian
        query_gradient = torch.zeros_like(query).index_copy_(1, rows, score_gradient @ key)
        return query_gradient, score_gradient.mT @ sampled_query, value_gradient, None
