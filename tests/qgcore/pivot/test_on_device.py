"""What a GPU needs, shown without one. Fake tensors have a device, a type and a shape but no values, so mixing devices
raises, and so does whatever would make the host wait for a result.
"""

import pytest
import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from qgcore.pivot.decode.beam_search import Search, uniform_draws
from qgcore.pivot.decode.proposals import rank_spans
from qgcore.pivot.decode.shortlist import make_shortlist
from qgcore.pivot.model.backbones import load_t5
from qgcore.pivot.model.batches import collate, collate_spans
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import make_windows
from qgcore.pivot.settings import VARIANTS, Decoding, ModelShape
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.losses import compute_losses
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


def devices_of(*arguments):
    return {x.device for x in tree_leaves(arguments) if torch.is_tensor(x)}


@pytest.fixture
def on_fake_cuda(tiny_t5):
    backbone, mode = load_t5(hub.pin(tiny_t5)), FakeTensorMode(allow_non_fake_inputs=True)

    def make(dtype, merge, **shape):
        model = PivotModel(backbone, ModelShape(**shape))
        for module in model.modules():  # `Module.to` cannot swap a fake tensor in
            getattr(module, "weight", None)  # joins a deferred one
            for items in (module._parameters, module._buffers):
                items |= {name: fake(x) for name, x in items.items() if x is not None}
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
def test_the_encoder_span_choice_and_steps_never_wait(on_fake_cuda, texts, decoding, dtype):
    model = on_fake_cuda(dtype, merge=True)
    batch = collate([make_windows(model.tokenizer, text, model.shape)[0] for text in texts[:3]], CUDA)
    states = model.encode(batch)
    ranking = rank_spans(model.predictor(states, batch)[1], [2, 1, 2])
    assert (ranking.first.shape, {part.device for part in ranking}) == ((3, 128), {CUDA})

    spans, _ = collate_spans([[(9, 10), (12, 12)], [(9, 9)], [(9, 9), (11, 14)]], CUDA)
    allowed = make_shortlist(model.network, model.common_pieces, batch)
    places, kept = torch.zeros(5, 2, dtype=torch.long, device=CUDA), torch.arange(5, device=CUDA)
    draws = uniform_draws("abcde", model.shape.max_question_tokens, CUDA) if decoding.temperature else None
    search = Search(model, model.cross_kv(states, batch, spans), allowed, places, decoding, draws)
    search.begin_stage(kept, 16)
    search.step()
    search.step()
    assert search.length == 2
    assert devices_of(vars(search)) == {CUDA}


@pytest.mark.parametrize("wait", [torch.nonzero, lambda x: x[x > 0], lambda x: x.sum().item()])
def test_a_wait_would_show(on_fake_cuda, wait):
    with pytest.raises((DataDependentOutputException, DynamicOutputShapeException)):
        wait(torch.ones(3, device=CUDA))


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_loss_waits_for_the_device(on_fake_cuda, questions, variant):
    model = on_fake_cuda(torch.float32, merge=False, variant=variant)
    actual = compute_losses(model.train(), build_examples(questions[:8], model.tokenizer, model.shape))
    assert {(loss.device, loss.shape) for loss in actual.values()} == {(CUDA, ())}
