"""The CPU time that a candidate takes outside the networks, which caps a process's rate on any GPU.

The networks run once, and their results are kept. In the timed run they cost nothing, since they only hand those
back. simulated_device.py says which other tensor operations count as the device's.
"""

import pkgutil
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from heapq import nlargest
from types import FrameType
from typing import Any
from unittest.mock import patch

from benchmarks.simulated_device import SimulatedDevice
from qgcore.api import checked_paragraphs
from qgcore.errors import InputError
from qgcore.pairs.generation import pin_models
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.stored import pair_tables
from qgcore.paragraph import Paragraph
from qgcore.progress import log

# The search is one of them: its loop runs once for a batch, which on a GPU has thousands of candidates.
_NETWORKS = (
    "qgcore.pivot.model.pivot_model:PivotModel.encode",
    "qgcore.pivot.model.pivot_model:PivotModel.cross_kv",
    "qgcore.pivot.model.predictor:PivotPredictor.forward",
    "qgcore.pivot.decode.generation:beam_search",
    "transformers:RobertaForQuestionAnswering.forward",
    "transformers:BertForQuestionAnswering.forward",
)
_PROFILED_RUNS, _SAMPLE_SECONDS, _LARGEST = 10, 0.001, 12

Network = Callable[[], Any]  # a call to one, with its arguments


def run(texts: Sequence[str], settings: GenerateSettings) -> dict[str, Any]:
    generation = pin_models(settings)
    paragraphs = checked_paragraphs((str(index), text) for index, text in enumerate(texts))
    log.info("running the networks once")
    results: list[Any] = []

    def record(network: Network) -> Any:
        results.append(network())
        return results[-1]

    with _networks_run_by(record):
        count = len(_make_pairs(PairMaker(generation), paragraphs, SimulatedDevice())[0])
    if not count:
        raise InputError("the paragraphs gave no candidate to time; give English prose")

    log.info("timing the host")
    maker = PairMaker(generation)  # whose tokenizers have not seen these words
    maker.writer()

    def replay(device: SimulatedDevice) -> dict[str, float]:
        _forget_paragraphs()
        left = iter(results)
        with _networks_run_by(lambda _: device.run(lambda: next(left))), device:
            return _make_pairs(maker, paragraphs, device)[1]

    stages = replay(timed := SimulatedDevice())
    with _profiling(profiled := SimulatedDevice()) as functions:
        for _ in range(_PROFILED_RUNS):
            replay(profiled)
    largest = nlargest(_LARGEST, functions, key=functions.__getitem__)
    return {
        "paragraphs": len(paragraphs),
        "candidates": count,
        "milliseconds_a_candidate": round(1000 * sum(stages.values()) / count, 3),
        "by_stage": {stage: round(1000 * seconds / count, 3) for stage, seconds in stages.items()},
        "percent_of_time": {name: round(100 * functions[name] / sum(functions.values())) for name in largest},
        "a_candidate": {
            "device_operations": round(timed.operations / count, 2),
            "reads_from_the_device": round(timed.reads / count, 2),
        },
    }


def _forget_paragraphs() -> None:
    """A job meets each paragraph once, so no cache may hold these. A cache without a bound holds no user's text."""
    for name in [name for name in sys.modules if name.startswith("qgcore.")]:
        for function in vars(sys.modules[name]).values():
            if hasattr(function, "cache_clear") and function.cache_info().maxsize:
                function.cache_clear()


def _make_pairs(
    maker: PairMaker, paragraphs: Sequence[Paragraph], device: SimulatedDevice
) -> tuple[list[Any], dict[str, float]]:
    """What a job does with a shard. Returns the candidates, and the host's seconds in each stage."""
    score, scoring = maker.score, []

    def timed_score(*arguments: Any) -> None:
        started = device.host_seconds()
        score(*arguments)
        scoring.append(device.host_seconds() - started)

    with patch.object(maker, "score", timed_score):
        started = device.host_seconds()
        found = maker.candidates(paragraphs)
        scored = device.host_seconds()
    pair_tables(judged := [one for own in found for one in maker.generation.selection.judge(own)])
    judging = device.host_seconds() - scored
    return judged, {"writer": scored - started - sum(scoring), "verifier": sum(scoring), "filters_and_rows": judging}


@contextmanager
def _networks_run_by(runner: Callable[[Network], Any]) -> Iterator[None]:
    def standing_in(name: str) -> Any:
        network = pkgutil.resolve_name(name)
        return patch(name.replace(":", "."), lambda *args, **kwargs: runner(lambda: network(*args, **kwargs)))

    with ExitStack() as patches:
        for name in _NETWORKS:
            patches.enter_context(standing_in(name))
        yield


@contextmanager
def _profiling(device: SimulatedDevice) -> Iterator[dict[str, float]]:
    """The host's seconds in each of qgcore's functions, with the libraries that it calls. cProfile would count the
    device's too, and slow small functions the most.
    """
    spent: dict[str, float] = defaultdict(float)
    last = time.process_time()

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last
        while frame and not frame.f_globals.get("__name__", "").startswith("qgcore."):
            frame = frame.f_back
        before, last = last, time.process_time()  # signals merge during a long call into a library
        if frame and not device.is_busy:
            function = frame.f_code.co_qualname.partition(".<")[0]  # a comprehension is its function's
            spent[f"{frame.f_globals['__name__'].removeprefix('qgcore.')}.{function}"] += last - before

    usual_handler = signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, _SAMPLE_SECONDS, _SAMPLE_SECONDS)
    try:
        yield spent
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, usual_handler)
