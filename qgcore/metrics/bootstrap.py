"""How far a figure can be trusted."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

Runs = Mapping[int, np.ndarray]  # by seed: [questions, measures]

_RESAMPLES = 2000


class Bootstrap:
    """95% intervals, from resampling both the seeds and the groups of questions (a paragraph's are not independent).

    Each estimate is [measures, 3]: the mean, and the interval's ends.
    """

    def __init__(self, groups: Sequence[Hashable]) -> None:
        index = {group: at for at, group in enumerate(dict.fromkeys(groups))}
        self._group_of = np.array([index[group] for group in groups])
        self._draws = _draws(len(index), seed=0)  # the same for every arm, which pairs them
        self._sizes = self._draws @ np.bincount(self._group_of)

    def mean(self, runs: Runs) -> np.ndarray:
        return _estimate(self._means(runs, seed=1))

    def gain(self, runs: Runs, control: Runs) -> np.ndarray:
        """Seeds are paired too, if both have the same."""
        return _estimate(self._means(runs, seed=1) - self._means(control, seed=1 + (runs.keys() != control.keys())))

    def _means(self, runs: Runs, seed: int) -> np.ndarray:
        scores = np.stack([runs[key] for key in sorted(runs)], axis=1)  # [questions, seeds, measures]
        sums = np.zeros((self._draws.shape[1], *scores.shape[1:]))
        np.add.at(sums, self._group_of, scores)
        means = np.tensordot(self._draws, sums, 1) / self._sizes[:, None, None]
        return np.einsum("rs,rsm->rm", _draws(len(runs), seed), means) / len(runs)


def named(measures: Sequence[str], estimates: np.ndarray) -> dict[str, Any]:
    rows = zip(measures, estimates.round(2).tolist(), strict=True)
    return {measure: dict(zip(("mean", "low", "high"), values, strict=True)) for measure, values in rows}


def _draws(items: int, seed: int) -> np.ndarray:
    """How often each item is drawn, [1 + resamples, items]. The first row is the data as it is."""
    drawn = np.random.default_rng(seed).multinomial(items, np.full(items, 1 / items), _RESAMPLES)
    return np.vstack([np.ones(items), drawn])


def _estimate(means: np.ndarray) -> np.ndarray:
    return np.vstack([means[0], np.percentile(means[1:], [2.5, 97.5], axis=0)]).T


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
