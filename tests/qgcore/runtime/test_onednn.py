"""Builds of torch whose internal operators are missing or changed."""

from types import SimpleNamespace

import pytest
import torch

from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware, choose
from qgcore.runtime.fast_linear import fast_linear

pytestmark = pytest.mark.usefixtures("fresh_trials")


def other_signature(*arguments):
    raise RuntimeError("expected at most 1 argument(s)")


def wrong_result(*arguments):
    return torch.zeros(3, 16)


def replace_operators(monkeypatch, operator):
    """With none at all if `operator` is None."""
    names = {
        "mkldnn": ["_is_mkldnn_bf16_supported", "_reorder_linear_weight", "_linear_pointwise"],
        "onednn": ["qlinear_prepack", "qlinear_pointwise"],
    }
    monkeypatch.setattr(torch, "_int_mm", operator)
    for space, operators in names.items():
        monkeypatch.setattr(torch.ops, space, SimpleNamespace(**dict.fromkeys(operators if operator else (), operator)))


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("operator", [None, other_signature, wrong_result])
def test_a_layer_falls_back_to_the_plain_one(monkeypatch, operator, int8):
    replace_operators(monkeypatch, operator)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 40).requires_grad_(False), torch.randn(5, 24)
    fast = fast_linear(layer.weight, layer.bias, Hardware(torch.device("cpu"), torch.float32, int8), "relu")
    assert fast(x).equal(layer(x).relu())


@pytest.mark.parametrize("operator", [None, other_signature])
def test_no_precision_is_chosen_that_the_operators_cannot_give(monkeypatch, operator):
    replace_operators(monkeypatch, operator)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(["avx2", "avx512_bf16", "sse4a"], True))
    assert str(choose("cpu", allow_int8=True)) == "cpu float32"


def test_a_processor_that_torch_cannot_describe_gets_float32(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    assert str(choose("cpu", allow_int8=True)) == "cpu float32"


def test_model_commands_run_without_the_operators_and_say_so_once(
    cli, tiny_generator, tiny_reader, sample, monkeypatch
):
    monkeypatch.setattr("qgcore.metrics.overlap.meteor", lambda *_: None)  # Java takes seconds to start
    replace_operators(monkeypatch, None)
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    options = "--model", tiny_generator, "--reader", tiny_reader, "--limit", 4, "--device", "cpu"
    run = cli("model", "eval", sample / "train.json", *options)
    assert (run.status, run.result["questions"], run.log.count("plain ones take their place")) == (0, 4, 1)


@pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="the operators are known to work on x86")
def test_the_pinned_torch_has_the_operators():
    assert all(onednn.has_linear(torch.float32, activation) for activation in onednn.ACTIVATIONS)
    assert onednn.int8_weight_levels() in (63, 127)


def test_a_trial_gives_the_same_verdict_in_mixed_precision():
    def verdicts():
        onednn.has_linear.cache_clear()
        return [onednn.has_linear(dtype, "none") for dtype in (torch.float32, torch.bfloat16)]

    outside = verdicts()
    with torch.autocast("cpu", torch.bfloat16):
        assert verdicts() == outside
