"""Compiling a kernel, and running it on torch's number of threads."""

import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numba import njit
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_STAND_INS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}
_VALUES_PER_THREAD = 100_000  # with fewer, waking a thread takes longer than its work


def compiled(function: Function) -> Function:
    """Compile a function at its first use, and keep the result on disk unless the machine is read-only."""
    # Numba notices a change only in a function's own file. The name of its cache makes it notice one in this package.
    function.__qualname__ += f"_{_package_digest()}"
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:
        return njit(nogil=True, error_model="numpy")(function)


@cache
def _package_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def as_array(x: Tensor) -> np.ndarray:
    """Return a tensor's values as a contiguous array of float32."""
    return x.detach().float().contiguous().numpy()


def as_stored(x: Tensor) -> np.ndarray:
    """Return a tensor as a contiguous array that `load` and `store` can use, without changing its precision."""
    return x.detach().contiguous().view(_STAND_INS.get(x.dtype, x.dtype)).numpy()


def run(kernel: Callable[..., None], count: int, values: int, *arguments: Any) -> None:
    """Call `kernel(start, stop, *arguments)` for ranges that cover `count` items, which have so many values in all."""
    threads = min(torch.get_num_threads(), count, values // _VALUES_PER_THREAD)
    if threads <= 1:
        kernel(0, count, *arguments)
        return
    pool = _pool(torch.get_num_threads(), os.getpid())
    first, *others = pairwise(count * thread // threads for thread in range(threads + 1))
    futures = [pool.submit(kernel, *bounds, *arguments) for bounds in others]
    kernel(*first, *arguments)
    for future in futures:
        future.result()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Start a pool for each process, since a forked one inherits no threads."""
    return ThreadPoolExecutor(threads)
