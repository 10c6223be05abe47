"""The generator's speed beside the usual ways to run a T5 of its size.

Those mark the answer in the text, so each answer has a pass of its own.
"""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

import torch

from benchmarks.measuring import in_new_process, peak_memory_mb, require_packages, seconds
from qgcore.datasets.squad import read_questions
from qgcore.errors import is_out_of_memory, require_at_least, require_one_of
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.generation import generate
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import EOS, PAD, make_windows
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.runtime.batching import pad
from qgcore.runtime.encoders import read_tokenizer
from qgcore.storage import hub

BEAMS = (1, 5)
QUESTION_TOKENS = 14  # every question is made this long: SQuAD's mean, with its end mark
_PER_PARAGRAPH = (1, 4, 8)
_REPEATS = 3  # of each timed run; the best counts
_PEER_BATCH_SIZES = {"cpu": (4, 12, 32), "cuda": (128, 512, 1024)}

Rows = list[list[int]]


class Workload(NamedTuple):
    """What every contender runs on."""

    backbone: str  # a folder
    adapter: str  # a folder
    texts: list[str]
    device: str


def run(gold: str, paragraphs: int = 32, model: str = metadata.SMALL_NAME) -> dict[str, Any]:
    """Time a shipped generator and CTranslate2 on one CPU thread, on paragraphs of a file of questions."""
    from benchmarks.convert_models import to_ctranslate2  # the timed processes do without transformers

    require_packages("ctranslate2")
    backbone = str(hub.fetch(shipped_backbone(model)))
    workload = Workload(backbone, metadata.SHIPPED_FOLDERS[model], pick_paragraphs(gold, paragraphs), "cpu")
    log.info("timing pivotqa")
    ours = in_new_process(time_pivotqa, workload)
    log.info("timing CTranslate2")
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        to_ctranslate2(workload.backbone, folder)
        peer = in_new_process(time_ctranslate2, workload, folder)
    ratios = {
        beams: {count: round(rate / peer["questions_per_second"][beams], 2) for count, rate in rates.items()}
        for beams, rates in ours["questions_per_second"].items()
    }
    return {"paragraphs": paragraphs, "pivotqa": ours, "ctranslate2_int8": peer, "times_as_fast": ratios}


def pick_paragraphs(gold: str, count: int) -> list[str]:
    """Take contexts from all over a file of questions. They repeat if it has too few."""
    require_at_least(1, paragraphs=count)
    contexts = list(dict.fromkeys(question.context for question in read_questions(gold)))
    return list(islice(cycle(contexts[:: max(1, len(contexts) // count)]), count))


def shipped_backbone(name: str) -> hub.ModelRef:
    """Return the T5 that a shipped generator was trained on."""
    require_one_of(tuple(metadata.SHIPPED_FOLDERS), model=name)
    backbone = metadata.read_metadata(metadata.SHIPPED_FOLDERS[name]).backbone
    assert backbone is not None
    return backbone


def time_pivotqa(workload: Workload) -> dict[str, Any]:
    """Time our decoder, without Beam, at each number of beams and of questions a paragraph."""
    model = load_fixed_length(workload)
    rates: dict[str, dict[str, float]] = {f"{beams} beams": {} for beams in BEAMS}
    for beams in BEAMS:
        for count in _PER_PARAGRAPH:
            decoding = Decoding(per_paragraph=count, beams=beams)
            best = max(questions_per_second(model, workload.texts, decoding) for _ in range(_REPEATS))
            rates[f"{beams} beams"][f"{count} a paragraph"] = round(best, 1)
    return {
        "hardware": str(devices.choose(workload.device, allow_int8=True)),
        "tokens_a_paragraph": round(sum(map(len, _window_tokens(workload))) / len(workload.texts)),
        "questions_per_second": rates,
        "peak_memory_mb": peak_memory_mb(),
    }


def load_fixed_length(workload: Workload) -> PivotModel:
    """Load and warm up a generator that never ends a question, so that each is as long as the peers' are."""
    model = load_model(workload.adapter, hub.pin(workload.backbone))
    model.place(devices.choose(workload.device, allow_int8=True), merge=True)
    model.shape = replace(model.shape, max_question_tokens=QUESTION_TOKENS)
    bias = torch.zeros(model.network.config.vocabulary, device=model.device)
    bias[EOS] = -math.inf
    model.network.output_bias = torch.nn.Parameter(bias, requires_grad=False)
    list(generate(model, workload.texts[:2], Decoding()))
    return model


def questions_per_second(model: PivotModel, texts: Sequence[str], decoding: Decoding) -> float:
    """Time one run of our decoder by the clock."""
    started = time.perf_counter()
    questions = sum(len(batch.questions) for batch in generate(model, texts, decoding))
    return questions / (time.perf_counter() - started)


def time_ctranslate2(workload: Workload, converted_folder: str) -> dict[str, Any]:
    """Time the backbone in CTranslate2, in int8 on the CPU."""
    from ctranslate2 import Translator

    tokenizer = read_tokenizer(f"{workload.backbone}/tokenizer.json")
    translator = Translator(converted_folder, compute_type="int8", intra_threads=1)

    def ask(rows: Rows, beams: int) -> None:
        pieces = [list(map(tokenizer.id_to_token, row)) for row in rows]
        translator.translate_batch(
            pieces, beam_size=beams, min_decoding_length=QUESTION_TOKENS, max_decoding_length=QUESTION_TOKENS
        )

    return _time_peer(workload, ask)


def time_transformers(workload: Workload) -> dict[str, Any]:
    """Time the backbone in transformers, in the floating-point precision that pivotqa uses on the device."""
    from transformers import T5ForConditionalGeneration

    hardware = devices.choose(workload.device)
    model: Any = T5ForConditionalGeneration.from_pretrained(workload.backbone, dtype=hardware.dtype)
    model.to(hardware.device).eval()

    def ask(rows: Rows, beams: int) -> None:
        tokens = pad(rows, -1, model.device)
        lengths = {"min_new_tokens": QUESTION_TOKENS, "max_new_tokens": QUESTION_TOKENS}
        model.generate(tokens.clamp(min=PAD), attention_mask=tokens >= 0, num_beams=beams, **lengths).tolist()

    return _time_peer(workload, ask)


def _window_tokens(workload: Workload) -> Rows:
    tokenizer = read_tokenizer(f"{workload.backbone}/tokenizer.json")
    return [window.tokens for text in workload.texts for window in make_windows(tokenizer, text, ModelShape())]


def _time_peer(workload: Workload, ask: Callable[[Rows, int], None]) -> dict[str, Any]:
    """Time a peer at its best batch size. A question costs it the same however many its paragraph has."""
    rows = sorted(_window_tokens(workload) * Decoding.per_paragraph, key=len)
    ask(rows[:2], 2)  # warms up

    def rate(beams: int, batch_size: int) -> float:
        batches = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
        try:
            return len(rows) / sum(seconds(partial(ask, batch, beams)) for batch in batches)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return 0.0

    trials: dict[int, dict[int, float]] = {beams: {} for beams in BEAMS}
    peaks = {}
    for batch_size in _PEER_BATCH_SIZES[workload.device]:  # the smallest first, so that each peak is its own
        for beams in BEAMS:
            trials[beams][batch_size] = rate(beams, batch_size)
        peaks[batch_size] = peak_memory_mb()
    best_sizes = {beams: max(by_size, key=by_size.__getitem__) for beams, by_size in trials.items()}
    rates = {}
    for beams, batch_size in best_sizes.items():
        repeats = [rate(beams, batch_size) for _ in range(_REPEATS - 1)]
        rates[f"{beams} beams"] = round(max(trials[beams][batch_size], *repeats), 2)
    return {
        "questions_per_second": rates,
        "batch_size": {f"{beams} beams": batch_size for beams, batch_size in best_sizes.items()},
        "peak_memory_mb": peaks[best_sizes[max(BEAMS)]],
    }
