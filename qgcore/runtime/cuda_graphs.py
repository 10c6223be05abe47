"""Repeating a step on a GPU without launching each of its hundreds of kernels from Python."""

import threading
from collections.abc import Callable

import torch

from qgcore.errors import is_out_of_memory
from qgcore.progress import log

_FEWEST_REPLAYS = 3  # a capture costs the host about two steps

_capturing = threading.Lock()  # torch allows a process one capture at a time
_failed = threading.Event()


class _ThreadState(threading.local):
    stream: torch.cuda.Stream | None = None  # the default stream cannot be captured
    graph: torch.cuda.CUDAGraph | None = None  # the last one, kept so that the next can have its memory


_own = _ThreadState()


def repeat(step: Callable[[], None], times: int, device: torch.device) -> None:
    """Run `step` so many times. On CUDA, all but the first are replays of a graph.

    So it must keep its shapes, never wait for the device, and hand its results on in place, in tensors that exist.
    """
    if device.type != "cuda" or times <= _FEWEST_REPLAYS or _failed.is_set():
        for _ in range(times):
            step()
        return
    usual = torch.cuda.current_stream()
    _own.stream = stream = _own.stream or torch.cuda.Stream()
    stream.wait_stream(usual)
    try:
        with torch.cuda.stream(stream):
            step()  # libraries set themselves up at their first call, which a capture forbids
            run = _capture(step)
            for _ in range(times - 1):
                run()
    finally:
        usual.wait_stream(stream)


def _capture(step: Callable[[], None]) -> Callable[[], None]:
    """Its replay, or else the step itself. A capture runs no kernel, so one that fails has changed nothing."""
    with _capturing:
        if _failed.is_set():
            return step
        try:
            graph = torch.cuda.CUDAGraph()
            # Other threads go on using the device meanwhile.
            graph.capture_begin(pool=_own.graph.pool() if _own.graph else None, capture_error_mode="thread_local")
            try:
                step()
            finally:
                graph.capture_end()
        except RuntimeError as error:
            if not is_out_of_memory(error):  # the next batch may fit
                _failed.set()
                log.warning("decoding goes on without CUDA graphs, which is slower: a capture failed (%s)", error)
            return step
    _own.graph = graph
    return graph.replay
