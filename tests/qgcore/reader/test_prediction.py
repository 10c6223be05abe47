import math
from dataclasses import replace

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig, AutoModelForQuestionAnswering

from qgcore.reader.model import Reader
from qgcore.reader.prediction import Prediction, best_spans, best_threshold, load_reader, predict
from qgcore.reader.settings import Windowing
from qgcore.runtime.devices import Hardware
from qgcore.runtime.inference_encoder import InferenceEncoder, read_config, with_berts_names
from qgcore.storage import hub


@pytest.fixture
def reader(tiny_bert):
    torch.manual_seed(0)
    return Reader(hub.pin(tiny_bert), trained=False)


def answer(reader, context, start, end, span=(0, 3)):
    """Answer the question "the", as if the network gave these logits."""
    reader.logits = lambda _: (torch.tensor([start]).float(), torch.tensor([end]).float())
    return predict(reader, [("the", context)], spans=[span])[0]


def test_the_best_span_lies_in_the_context_in_order_and_within_the_length(reader):
    context = "the in of and was"
    start = [50, 50, 50, 5, 0, 3, 0, 0, 50]
    end = [50, 50, 50, 0, 1, 0, 4, 9, 50]
    assert answer(reader, context, start, end).text == context
    reader.windowing = replace(reader.windowing, answer_tokens=3)
    assert answer(reader, context, start, end)[:3] == ("of and was", 7, 12.0)


def test_the_confidence_and_the_logits_of_no_answer_and_of_the_given_span_come_with_it(reader):
    start = [1, 0, 0, 2, 4, 0]
    end = [2, 0, 0, 1, 3, 0]
    confidence = math.exp(7) / sum(map(math.exp, start)) / sum(map(math.exp, end))
    assert answer(reader, "the in", start, end) == ("in", 4, 7, pytest.approx(confidence, rel=1e-5), 3, 3)
    assert answer(reader, "the in", start, end, span=(3, 4)).given_logit == -math.inf


@pytest.mark.parametrize(("rest", "expected"), [(" the", "the"), ("", "")])
def test_an_unknown_token_of_any_length_makes_no_overlong_answer(reader, rest, expected):
    logits = [0, 0, 0, 9, 0] + [0] * len(rest.split())
    assert answer(reader, "x" * 19_000 + rest, logits, logits).text == expected


def test_answers_are_the_same_in_a_batch_as_alone_over_any_number_of_windows(reader, tmp_path, questions):
    reader.save(str(tmp_path), {})
    reader = load_reader(hub.pin(str(tmp_path)), Hardware(torch.device("cpu"), torch.float32))
    reader.windowing = Windowing(length=60, overlap=20)
    pairs = [(question.text, question.context) for question in questions[:6]] + [("the", "in of"), ("the", " ")]
    spans = [(question.answers[0].start, question.answers[0].end) for question in questions[:6]] + [(0, 2), (0, 1)]
    together = predict(reader, pairs, spans=spans)
    for prediction, pair, span in zip(together, pairs, spans, strict=True):
        assert prediction == pytest.approx(predict(reader, [pair], spans=[span])[0], abs=1e-5)
    assert all(math.isfinite(prediction.given_logit) for prediction in together[:-1])
    assert together[-1] == Prediction()


class WithoutDeviceGuard(TorchFunctionMode):
    """Three of a tensor's methods select its device first, which a CPU build of torch cannot do even for a fake one."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.to:
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs or {})
            return torch.ops.aten._to_copy(args[0], device=device, dtype=dtype)
        if function is torch.Tensor.contiguous:
            return args[0].clone(memory_format=torch.contiguous_format)
        if function is torch.Tensor.__getitem__ and args[0].is_cuda:
            return args[0].new_empty(torch.empty(args[0].shape)[args[1]].shape)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("kind", ["roberta", "bert", "distilbert"])
def test_a_gpu_reads_a_batch_without_waiting_for_the_host(reader, questions, kind):
    """A fake tensor has no values to fetch, and refuses another device's tensors or a wrong type."""
    windows = reader.make_windows([(question.text, question.context) for question in questions[:30:10]])
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    gpu = Hardware(torch.device("cuda"), torch.bfloat16)
    network = AutoModelForQuestionAnswering.from_config(AutoConfig.for_model(kind, **sizes, vocab_size=5000))
    with FakeTensorMode(allow_non_fake_inputs=True), WithoutDeviceGuard(), torch.no_grad():
        weights = with_berts_names(network.state_dict(), kind)
        reader.network = InferenceEncoder(read_config(network.config.to_dict()), weights, "qa_outputs", gpu)
        rows = best_spans(windows, *reader.logits(windows), [(0, 0)] * 3, max_tokens=30)
    assert (rows.shape, rows.device.type, rows.dtype) == ((3, 6), "cuda", torch.float32)


@pytest.mark.parametrize(
    ("margins", "gains", "threshold"),
    [
        ([5, 1, 3], [-1, 1, 1], 4),
        ([1, 3, 3, 5], [1, 1, -1, -1], 2),  # equal margins cannot be parted
        ([1, 2], [-1, -0.5], 0),
        ([1, 2], [-0.5, 1], 3),
    ],
)
def test_the_threshold_is_where_abstaining_gains_most(margins, gains, threshold):
    assert best_threshold(margins, gains) == threshold


def test_the_limit_in_characters_grows_with_the_limit_in_tokens(reader):
    context = " ".join(["the" + " " * 6] * 60).strip()
    reader.windowing = replace(reader.windowing, answer_tokens=60)
    assert answer(reader, context, [0, 0, 0, 9] + [0] * 60, [0] * 62 + [9, 0]).text == context
