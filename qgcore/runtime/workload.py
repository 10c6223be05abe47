"""Judging how long a model's work will take: by timing a sample of it, or by a guess from the model's size.

This file loads without torch.
"""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from qgcore.runtime.threads import usable_threads

Item = TypeVar("Item")

TIMED_SECONDS = 6.0  # for each kind of work in a dry run

_GPU_IN_THREADS = 200
_READING_SECONDS = 3.3e-9  # for each weight of a model, when one thread reads one question with its paragraph


def guess_seconds(weights: int, device: str, threads: int | None = None) -> float:
    """Guess how long a model of this many weights takes to read one question with its paragraph.

    A progress bar needs only the ratios of such guesses, since it corrects them by the rates that it sees.
    """
    return weights * _READING_SECONDS / (_GPU_IN_THREADS if device == "cuda" else threads or usable_threads())


def spread(items: Iterable[Item], count: int, length: Callable[[Item], int]) -> list[Item]:
    """Take items at even steps from the shortest to the longest, so that even a few have the mean length."""
    ordered = sorted(items, key=length)
    count = min(count, len(ordered))
    return [ordered[(2 * step + 1) * len(ordered) // (2 * count)] for step in range(count)]


def time_each(work: Callable[[int], float | None], least: int, most: int) -> float:
    """Measure the seconds for each item of some work, on enough items to take a few seconds.

    `work` does a multiple of `least` items, and may return the seconds that count. Its first call only warms up.
    """

    def seconds_for(count: int) -> float:
        started = time.perf_counter()
        return work(count) or time.perf_counter() - started

    count = least
    seconds = seconds_for(count)
    while True:
        count = least * max(2, min(round(count / least * TIMED_SECONDS / seconds), most // least))
        seconds = seconds_for(count)
        if seconds > TIMED_SECONDS / 2 or count + least > most:
            return seconds / count
