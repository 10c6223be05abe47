"""The CPU time that a candidate takes outside the networks, which caps a process's rate on any GPU.

The networks run once, and their results are kept. In the timed run they cost nothing, since they only hand those back.
"""

import pkgutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from benchmarks.generate import pick_paragraphs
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
    "qgcore.runtime.inference_encoder:InferenceEncoder.forward",
)
_ON_DEVICE = "on_simulated_device"  # the attribute that marks a tensor
_FROM_PYTHON = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}
_TO_PYTHON = {Tensor.tolist, Tensor.item, Tensor.numpy, Tensor.__bool__, Tensor.__int__, Tensor.__float__}

NetworkCall = Callable[[], Any]


class SimulatedDevice(TorchFunctionMode):
    """A context that tells the host's work from a GPU's, on a machine that has none.

    A tensor counts as on the device once a network has returned it, or code has given it a device by `.to(device)` or
    `device=`. So does whatever is computed from it, until `.cpu()` brings it back. The clock stops during an operation
    on such a tensor, unless the operation carries values between Python and the tensor.
    """

    def __init__(self) -> None:
        super().__init__()
        self.operations = 0  # on the device
        self.reads = 0  # from the device; at each, the host would wait for a GPU
        self._device_seconds = 0.0

    def host_seconds(self) -> float:
        """Return the process's CPU time, less the device's."""
        return time.process_time() - self._device_seconds

    def run(self, work: Callable[[], Any], since: float | None = None) -> Any:
        """Do `work` on the device, where its result stays. The host's clock stops now, or from the time `since`."""
        started = since or time.process_time()
        try:
            return _mark(work())
        finally:
            self._device_seconds += time.process_time() - started

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        called = time.process_time()
        kwargs = kwargs or {}
        if func in _FROM_PYTHON:
            tensor = func(*args, **kwargs)
            return _mark(tensor) if func is Tensor.new_tensor or kwargs.get("device") else tensor
        arguments = [*args, *kwargs.values()]
        on_device = any(hasattr(tensor, _ON_DEVICE) for tensor in _tensors(arguments))
        targets = [value for value in arguments if isinstance(value, torch.device | str)] if func is Tensor.to else []
        to_host = func is Tensor.cpu or "cpu" in targets  # named as a string, so it is not the models' device
        if to_host or func in _TO_PYTHON:
            if on_device:
                self.reads += 1
            result = func(*args, **kwargs)
            return result.detach() if to_host else result  # a CPU's tensor would come back as itself, mark and all
        if not (on_device or targets or kwargs.get("device")):
            return func(*args, **kwargs)
        if func.__name__ != "__get__":  # reading `.shape` is no operation
            self.operations += 1
        return self.run(lambda: func(*args, **kwargs).detach() if targets else func(*args, **kwargs), called)


def _mark(value: Any) -> Any:
    for tensor in _tensors([value]):
        setattr(tensor, _ON_DEVICE, True)
    return value


def _tensors(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
        elif isinstance(value, Mapping):
            yield from _tensors(list(value.values()))


def run(gold: str, paragraphs: int = 32) -> dict[str, Any]:
    """Time the work outside the networks at the defaults, on paragraphs of a file of questions."""
    return time_host(pick_paragraphs(gold, paragraphs), GenerateSettings(device="cpu"))


def time_host(texts: Sequence[str], settings: GenerateSettings) -> dict[str, Any]:
    """Run the networks once, and then time the same work with their results replayed."""
    generation = pin_models(settings)
    paragraphs = checked_paragraphs((str(index), text) for index, text in enumerate(texts))
    results: list[Any] = []

    def record(network: NetworkCall) -> Any:
        results.append(network())
        return results[-1]

    log.info("running the networks once")
    with _intercept_networks(record):
        count, _ = _make_pairs(PairMaker(generation), paragraphs, SimulatedDevice())
    if not count:
        raise InputError("the paragraphs gave no candidate to time; give English prose")

    log.info("timing the host")
    maker = PairMaker(generation)  # its tokenizers have not seen these words
    maker.writer()
    clear_text_caches()
    device = SimulatedDevice()
    recorded = iter(results)
    with _intercept_networks(lambda _: device.run(lambda: next(recorded))), device:
        _, stages = _make_pairs(maker, paragraphs, device)
    return {
        "paragraphs": len(paragraphs),
        "candidates": count,
        "milliseconds_a_candidate": round(1000 * sum(stages.values()) / count, 3),
        "by_stage": {stage: round(1000 * seconds / count, 3) for stage, seconds in stages.items()},
        "a_candidate": {
            "device_operations": round(device.operations / count, 2),
            "reads_from_the_device": round(device.reads / count, 2),
        },
    }


def clear_text_caches() -> None:
    """Empty qgcore's bounded caches, since a job meets each paragraph once. An unbounded one holds no user's text."""
    for name in [name for name in sys.modules if name.startswith("qgcore.")]:
        for function in vars(sys.modules[name]).values():
            if hasattr(function, "cache_clear") and function.cache_info().maxsize:
                function.cache_clear()


def _make_pairs(
    maker: PairMaker, paragraphs: Sequence[Paragraph], device: SimulatedDevice
) -> tuple[int, dict[str, float]]:
    """Do what a job does with a shard. Return the number of candidates, and the host's seconds in each stage."""
    score = maker.score
    scoring = 0.0

    def timed_score(*arguments: Any) -> Any:
        nonlocal scoring
        started = device.host_seconds()
        scored = score(*arguments)
        scoring += device.host_seconds() - started
        return scored

    with patch.object(maker, "score", timed_score):
        started = device.host_seconds()
        groups = maker.candidates(paragraphs)
        finished = device.host_seconds()
    judged = [candidate for group in groups for candidate in maker.generation.selection.judge(group)]
    pair_tables(judged)
    judging = device.host_seconds() - finished
    return len(judged), {"writer": finished - started - scoring, "verifier": scoring, "filters_and_rows": judging}


@contextmanager
def _intercept_networks(runner: Callable[[NetworkCall], Any]) -> Iterator[None]:
    """Hand each call of a network to `runner`, in place of making it."""

    def intercept(name: str) -> Any:
        network = pkgutil.resolve_name(name)
        return patch(name.replace(":", "."), lambda *args, **kwargs: runner(lambda: network(*args, **kwargs)))

    with ExitStack() as patches:
        for name in _NETWORKS:
            patches.enter_context(intercept(name))
        yield
