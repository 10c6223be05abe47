"""pivotqa's decoder, without Beam."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.generate import BEAMS, PER_PARAGRAPH, STEPS, Workload
from benchmarks.measuring import REPEATS, own_peak_mb, seconds
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode import generation
from qgcore.pivot.decode.generation import generate
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import EOS, make_windows
from qgcore.pivot.settings import SHIPPED_BEAMS, Decoding
from qgcore.runtime import devices
from qgcore.runtime.fast_linear import fast_linear
from qgcore.storage import hub


def pivotqa(workload: Workload) -> dict[str, Any]:
    model = with_fixed_length(load(workload))
    rates = {
        f"{beams} beams": {
            f"{count} a paragraph": round(max(rate(model, workload, Decoding(count, beams)) for _ in range(REPEATS)), 1)
            for count in PER_PARAGRAPH
        }
        for beams in BEAMS
    }
    peak_mb, usual = own_peak_mb(), Decoding()
    tokens = sum(len(w.tokens) for text in workload.texts for w in make_windows(model.tokenizer, text, model.shape))
    tokens_each = tokens / len(workload.texts) / usual.per_paragraph
    usual_rate = rates[f"{usual.beams} beams"][f"{usual.per_paragraph} a paragraph"]
    hardware = devices.choose(workload.device, allow_int8=True)
    best = _matmul_rate(hardware)
    return {
        "hardware": str(hardware),
        "tokens_a_paragraph": round(tokens / len(workload.texts)),
        "questions_per_second": rates,
        "peak_memory_mb": peak_mb,
        "percent_of_time": _stages(model, workload, usual),
        "product_rate_gflops": round(best / 1e9),
        "percent_of_product_rate": round(100 * usual_rate * _operations(model, tokens_each, usual.beams) / best),
    }


def bare_decoder(workload: Workload) -> float:
    """Questions a second at the default settings and their natural lengths."""
    return rate(load(workload), workload, Decoding(beams=SHIPPED_BEAMS))


def load(workload: Workload) -> PivotModel:
    torch.set_num_threads(workload.threads)
    model = load_model(workload.adapter, hub.pin(workload.backbone))
    model.place(devices.choose(workload.device, allow_int8=True), merge=True)
    list(generate(model, workload.texts[:2], Decoding()))  # warms up
    return model


def with_fixed_length(model: PivotModel) -> PivotModel:
    """Every question then takes STEPS tokens, as the peers' do."""
    model.shape = replace(model.shape, max_question_tokens=STEPS)
    never_ends = torch.zeros(model.network.sizes.vocabulary, device=model.device)
    never_ends[EOS] = -math.inf
    model.network.output_bias = torch.nn.Parameter(never_ends, requires_grad=False)
    return model


def rate(model: PivotModel, workload: Workload, decoding: Decoding) -> float:
    started = time.perf_counter()
    questions = sum(len(batch.questions) for batch in generate(model, workload.texts, decoding))
    return questions / (time.perf_counter() - started)


def _stages(model: PivotModel, workload: Workload, decoding: Decoding) -> dict[str, int]:
    spent: dict[str, float] = defaultdict(float)

    def timed(stage: str, method: Callable[..., Any], *arguments: Any) -> Any:
        started = _now(model.device)
        result = method(*arguments)
        spent[stage] += _now(model.device) - started
        return result

    with (
        patch.object(model, "encode", partial(timed, "encoder", model.encode)),
        patch.object(model, "cross_kv", partial(timed, "keys_and_values", model.cross_kv)),
        patch.object(generation, "beam_search", partial(timed, "decoder", generation.beam_search)),
    ):
        total = seconds(lambda: rate(model, workload, decoding))
    spent["pivots_and_text"] = total - sum(spent.values())
    return {stage: round(100 * value / total) for stage, value in spent.items()}


def _operations(model: PivotModel, tokens: float, beams: int) -> float:
    """Those of one question's weight matrices, with its share of the paragraph's `tokens`, if no beam is dropped."""
    sizes = model.network.sizes
    square, feed_forward = sizes.width * sizes.attention_width, sizes.width * sizes.feed_forward * (2 + sizes.gated)
    a_token = sizes.encoder_layers * (4 * square + feed_forward) + sizes.decoder_layers * 2 * square
    a_row = sizes.decoder_layers * (6 * square + feed_forward) + sizes.width * len(model.common_pieces)
    return 2 * (tokens * a_token + (1 + (STEPS - 1) * beams) * a_row)


@torch.inference_mode()
def _matmul_rate(hardware: devices.Hardware) -> float:
    """Operations a second of one large matmul."""
    size = 1024 if hardware.device.type == "cpu" else 8192
    x = torch.randn(size, size).to(hardware.device, hardware.dtype)
    times, best = fast_linear(x, None, hardware), math.inf
    for _ in range(20):
        started = _now(hardware.device)
        times(x)
        best = min(best, _now(hardware.device) - started)
    return 2 * size**3 / best


def _now(place: torch.device) -> float:
    if place.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
