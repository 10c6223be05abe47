"""Telling the host's work from a GPU's, on a machine that has none.

A tensor counts as on the device once a network has returned it, or code has given it a device by `.to(device)` or
`device=`. So does whatever is computed from it, until `.cpu()` brings it back. The clock stops during an operation on
such a tensor, unless the operation carries values between Python and the tensor.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MARK = "on_simulated_device"
_FROM_PYTHON = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}
_TO_PYTHON = {Tensor.tolist, Tensor.item, Tensor.numpy, Tensor.__bool__, Tensor.__int__, Tensor.__float__}


class SimulatedDevice(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.operations = 0  # on the device
        self.reads = 0  # from it; at each, the host would wait for a GPU
        self._device_seconds = 0.0
        self.is_busy = False

    def host_seconds(self) -> float:
        """The process's CPU time, less the device's."""
        return time.process_time() - self._device_seconds

    def run(self, work: Callable[[], Any], since: float | None = None) -> Any:
        """Do `work` on the device, where its result stays. The host's clock stops now, or from the time `since`."""
        started, self.is_busy = since or time.process_time(), True
        try:
            return _marked(work())
        finally:
            self._device_seconds += time.process_time() - started
            self.is_busy = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        called, kwargs = time.process_time(), kwargs or {}
        if func in _FROM_PYTHON:
            made = func(*args, **kwargs)
            return _marked(made) if func is Tensor.new_tensor or kwargs.get("device") else made
        given = [*args, *kwargs.values()]
        on_device = any(hasattr(tensor, _MARK) for tensor in _tensors(given))
        places = [one for one in given if isinstance(one, torch.device | str)] if func is Tensor.to else []
        if func is Tensor.cpu or "cpu" in places:  # named outright, so not the models' device
            self.reads += on_device
            return func(*args, **kwargs).detach()  # a CPU's tensor would come back as itself, mark and all
        if func in _TO_PYTHON:
            self.reads += on_device
        elif on_device or places or kwargs.get("device"):
            self.operations += func.__name__ != "__get__"  # as for `.shape`
            return self.run(lambda: func(*args, **kwargs).detach() if places else func(*args, **kwargs), called)
        return func(*args, **kwargs)


def _marked(value: Any) -> Any:
    for tensor in _tensors([value]):
        setattr(tensor, _MARK, True)
    return value


def _tensors(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
        elif isinstance(value, Mapping):
            yield from _tensors(list(value.values()))
