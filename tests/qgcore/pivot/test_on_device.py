"""What a GPU needs, shown without one. Fake tensors have a device, a type and a shape but no values, so mixing devices
raises, and so does whatever would make the host wait for a result.
"""

import pytest
import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from qgcore.pivot.backbones.pretrained import load_backbone
from qgcore.pivot.decode.beam_search import Search
from qgcore.pivot.decode.proposals import rank_spans
from qgcore.pivot.decode.sampling import uniform_draws
from qgcore.pivot.decode.shortlist import shortlist
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import cut, stack, stack_spans
from qgcore.pivot.settings import VARIANTS, Decoding, ModelShape
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.losses import losses
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CUDA = torch.device("cuda", 0)


class AnyBuild(TorchFunctionMode):
    """A CPU's build of torch refuses a few methods, such as indexing, even on fake CUDA tensors. Those run on fake CPU
    tensors instead, once their devices have been checked.
    """

    def __torch_function__(self, function, types, args=(), kwargs=None):
        try:
            return function(*args, **(kwargs or {}))
        except RuntimeError as error:
            if "not linked with support for cuda" not in str(error):
                raise
        assert devices_of(args, kwargs) == {CUDA}
        args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to("cpu"), (args, kwargs or {}))
        return tree_map_only(torch.Tensor, lambda x: x.to(CUDA), function(*args, **kwargs))


class Trace(TorchFunctionMode):
    """Each call with its arguments, a tensor by its shape: all that a graph would fix."""

    def __init__(self):
        super().__init__()
        self.calls, self.devices = [], set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls.append((function, tree_map_only(torch.Tensor, lambda x: x.shape, (args, kwargs))))
        self.devices |= devices_of(args, kwargs)
        return function(*args, **(kwargs or {}))


def devices_of(*arguments):
    return {x.device for x in tree_leaves(arguments) if torch.is_tensor(x)}


@pytest.fixture
def on_fake_cuda(tiny_t5):
    backbone, mode = load_backbone(hub.pin(tiny_t5)), FakeTensorMode(allow_non_fake_inputs=True)

    def make(dtype, merge, **shape):
        model = PivotModel(backbone, ModelShape(**shape))
        for module in model.modules():  # `Module.to` cannot swap a fake tensor in
            for own in (module._parameters, module._buffers):
                own |= {name: fake(x) for name, x in own.items() if x is not None}
        model.to = lambda _: model
        return model.place(Hardware(CUDA, dtype), merge=merge).eval()

    def fake(x):
        empty = torch.empty(x.shape, dtype=x.dtype, device=CUDA)
        return torch.nn.Parameter(empty, requires_grad=False) if x.is_floating_point() else empty

    with mode, AnyBuild():
        yield make


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("decoding", [Decoding(beams=1), Decoding(beams=3), Decoding(temperature=1)])
@torch.no_grad()
def test_the_encoder_span_choice_and_steps_never_wait_and_steps_are_alike(on_fake_cuda, texts, decoding, dtype):
    model = on_fake_cuda(dtype, merge=True)
    batch = stack([cut(model.tokenizer, text, model.shape)[0] for text in texts[:3]], CUDA)
    states = model.encode(batch)
    ranking = rank_spans(model.predictor(states, batch)[1], [2, 1, 2])
    assert (ranking.first.shape, {part.device for part in ranking}) == ((3, 128), {CUDA})

    spans, _ = stack_spans([[(9, 10), (12, 12)], [(9, 9)], [(9, 9), (11, 14)]], CUDA)
    allowed = shortlist(model.network, model.common_pieces, batch)
    places, kept = torch.zeros(5, 2, dtype=torch.long, device=CUDA), torch.arange(5, device=CUDA)
    draws = uniform_draws("abcde", model.shape.max_question_tokens, CUDA) if decoding.temperature else None
    search = Search(model, model.cross_kv(states, batch, spans), allowed, places, decoding, draws)
    search.fix_shapes(kept, 16)
    held, traces = dict(vars(search)), [Trace(), Trace()]
    for trace in traces:
        with trace:
            search.step()
    assert traces[0].calls == traces[1].calls
    assert traces[0].devices == {CUDA}
    assert all(value is held[name] for name, value in vars(search).items())  # a replay runs no Python


@pytest.mark.parametrize("wait", [torch.nonzero, lambda x: x[x > 0], lambda x: x.sum().item()])
def test_a_wait_would_show(on_fake_cuda, wait):
    with pytest.raises((DataDependentOutputException, DynamicOutputShapeException)):
        wait(torch.ones(3, device=CUDA))


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_loss_waits_for_the_device(on_fake_cuda, questions, variant):
    model = on_fake_cuda(torch.float32, merge=False, variant=variant)
    found = losses(model.train(), build_examples(questions[:8], model.tokenizer, model.shape))
    assert {(loss.device, loss.shape) for loss in found.values()} == {(CUDA, ())}
