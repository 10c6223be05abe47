"""How far a figure can be trusted."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import Any


def across_seeds(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean and the sample standard deviation of each figure that all of the results have."""
    return {"mean": _combined(results, fmean), "deviation": _combined(results, stdev)}


def _combined(results: Sequence[dict[str, Any]], combine: Callable[[list[float]], float]) -> dict[str, Any]:
    combined: dict[str, Any] = {}
    for key in results[0]:
        values: list[Any] = [result.get(key) for result in results]
        if all(isinstance(value, dict) for value in values):
            combined[key] = _combined(values, combine)
        elif all(isinstance(value, int | float) for value in values):
            combined[key] = combine(values)
    return combined
