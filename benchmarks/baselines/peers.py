"""The usual generators: the answer is marked in the text, so each answer has a pass of its own."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from benchmarks.generate import BEAMS, STEPS, Workload
from benchmarks.measuring import REPEATS, apart, own_peak_mb, seconds
from qgcore.errors import is_out_of_memory
from qgcore.pivot.model.backbones import read_tokenizer
from qgcore.pivot.model.windows import PAD, make_windows
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.runtime import devices
from qgcore.runtime.padding import pad
from qgcore.storage import hub

_BATCH_SIZES = {"cpu": (4, 12, 32), "cuda": (128, 512, 1024)}

Rows = list[list[int]]


def transformers(workload: Workload, precision: str) -> dict[str, Any]:
    return _best_rates(workload, partial(_generate, _load_t5(workload, precision)))


def ctranslate2(workload: Workload, precision: str) -> dict[str, Any]:
    from ctranslate2 import Translator

    tokenizer, place = read_tokenizer(f"{workload.backbone}/tokenizer.json"), devices.choose(workload.device).device
    with tempfile.TemporaryDirectory() as folder:
        apart("converting:to_ctranslate2", (workload.backbone, folder, precision))  # its memory is not the translator's
        translator = Translator(folder, place.type, compute_type=precision, intra_threads=workload.threads)

    def translate(rows: Rows, beams: int) -> None:
        pieces = [list(map(tokenizer.id_to_token, row)) for row in rows]
        translator.translate_batch(pieces, beam_size=beams, min_decoding_length=STEPS, max_decoding_length=STEPS)

    return _best_rates(workload, translate)


@torch.inference_mode()
def plain_job(workload: Workload, pairs: Sequence[dict[str, Any]]) -> float:
    """Questions a second of writing and reading back these pairs in float32. The answers are given to it free."""
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    t5, tokenizer = _load_t5(workload, "float32"), read_tokenizer(f"{workload.backbone}/tokenizer.json")
    folder = hub.fetch(hub.pin(DEFAULT_VERIFIER))
    reader, words = AutoModelForQuestionAnswering.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    pairs = sorted(pairs, key=lambda pair: len(pair["context"]))

    def work(batch: Sequence[dict[str, Any]]) -> None:
        questions, texts = ([pair[key] for pair in batch] for key in ("question", "context"))
        steps = max(len(tokenizer.encode(question)) for question in questions)  # a batch waits for its longest
        _generate(t5, [make_windows(tokenizer, text, ModelShape())[0].tokens for text in texts], Decoding.beams, steps)
        inputs = words(questions, texts, padding=True, truncation="only_second", max_length=384, return_tensors="pt")
        reader(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])

    work(pairs[:2])  # warms up
    return max(_rate(work, pairs, size) for size in _BATCH_SIZES["cpu"])


def _load_t5(workload: Workload, precision: str) -> Any:
    from transformers import T5ForConditionalGeneration

    torch.set_num_threads(workload.threads)
    model: Any = T5ForConditionalGeneration.from_pretrained(workload.backbone, dtype=precision)
    return model.to(devices.choose(workload.device).device).eval()


def _generate(model: Any, rows: Rows, beams: int, steps: int = STEPS) -> None:
    tokens = pad(rows, -1, model.device)
    lengths = {"min_new_tokens": steps, "max_new_tokens": steps}
    model.generate(tokens.clamp(min=PAD), attention_mask=tokens >= 0, num_beams=beams, **lengths).tolist()


def _best_rates(workload: Workload, ask: Callable[..., None]) -> dict[str, Any]:
    """A question costs a peer the same however many its paragraph has, so it is timed at the default number."""
    tokenizer = read_tokenizer(f"{workload.backbone}/tokenizer.json")
    windows = [window.tokens for text in workload.texts for window in make_windows(tokenizer, text, ModelShape())]
    rows = sorted(windows * Decoding.per_paragraph, key=len)
    ask(rows[:2], 2)  # warms up

    rates, peaks = {beams: dict[int, float]() for beams in BEAMS}, {}
    for size in _BATCH_SIZES[devices.choose(workload.device).device.type]:
        for beams, by_size in rates.items():
            by_size[size] = _rate(partial(ask, beams=beams), rows, size)
        peaks[size] = own_peak_mb()
    sizes = {beams: max(by_size, key=by_size.__getitem__) for beams, by_size in rates.items()}
    best = {
        beams: max(rates[beams][size], *(_rate(partial(ask, beams=beams), rows, size) for _ in range(REPEATS - 1)))
        for beams, size in sizes.items()
    }
    return {
        "questions_per_second": {f"{beams} beams": round(rate, 2) for beams, rate in best.items()},
        "batch_size": {f"{beams} beams": size for beams, size in sizes.items()},
        "peak_memory_mb": peaks[sizes[max(BEAMS)]],
    }


def _rate(work: Callable[[Any], None], items: Sequence[Any], size: int) -> float:
    """0 at a batch size for which the GPU has no room."""
    try:
        return len(items) / sum(seconds(partial(work, items[at : at + size])) for at in range(0, len(items), size))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        return 0.0
