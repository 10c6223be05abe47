"""How far a score can be trusted: bootstrap intervals, and the spread over seeds."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

Runs = Mapping[int, np.ndarray]  # by seed: [questions, measures]

_RESAMPLES = 2000


class Bootstrap:
    """A source of 95% intervals, which resamples both the seeds and the groups of questions.

    `groups` names each question's paragraph, since questions about one paragraph are not independent.
    Each estimate is [measures, 3]: the mean, and the two ends of its interval.
    """

    def __init__(self, groups: Sequence[Hashable]) -> None:
        indexes = {group: index for index, group in enumerate(dict.fromkeys(groups))}
        self._group_indexes = np.array([indexes[group] for group in groups])
        self._draws = _draw_counts(len(indexes), seed=0)  # the same for every arm, which pairs them
        self._sizes = self._draws @ np.bincount(self._group_indexes)

    def mean(self, runs: Runs) -> np.ndarray:
        """Estimate the mean score over questions and seeds."""
        return _estimate(self._resampled_means(runs, seed=1))

    def gain(self, runs: Runs, control: Runs) -> np.ndarray:
        """Estimate the gain over a control, paired by question, and by seed if both have the same seeds."""
        control_seed = 1 if runs.keys() == control.keys() else 2
        return _estimate(self._resampled_means(runs, seed=1) - self._resampled_means(control, seed=control_seed))

    def _resampled_means(self, runs: Runs, seed: int) -> np.ndarray:
        scores = np.stack([runs[key] for key in sorted(runs)], axis=1)  # [questions, seeds, measures]
        sums = np.zeros((self._draws.shape[1], *scores.shape[1:]))
        np.add.at(sums, self._group_indexes, scores)
        means = np.tensordot(self._draws, sums, 1) / self._sizes[:, None, None]  # [resamples, seeds, measures]
        return np.einsum("rs,rsm->rm", _draw_counts(len(runs), seed), means) / len(runs)


def named(measures: Sequence[str], estimates: np.ndarray) -> dict[str, Any]:
    """Turn estimates into JSON, with a mean, low and high for each measure."""
    rows = zip(measures, estimates.round(2).tolist(), strict=True)
    return {measure: {"mean": mean, "low": low, "high": high} for measure, (mean, low, high) in rows}


def _draw_counts(items: int, seed: int) -> np.ndarray:
    """Count how often each item is drawn, as [1 + resamples, items]. The first row is the data as it is."""
    counts = np.random.default_rng(seed).multinomial(items, np.full(items, 1 / items), _RESAMPLES)
    return np.vstack([np.ones(items), counts])


def _estimate(means: np.ndarray) -> np.ndarray:
    return np.vstack([means[0], np.percentile(means[1:], [2.5, 97.5], axis=0)]).T


def across_seeds(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Compute the mean and the sample standard deviation of each figure that all of the results have."""
    return {"mean": _combine(results, fmean), "deviation": _combine(results, stdev)}


def _combine(results: Sequence[dict[str, Any]], statistic: Callable[[list[float]], float]) -> dict[str, Any]:
    combined: dict[str, Any] = {}
    for key in results[0]:
        values: list[Any] = [result.get(key) for result in results]
        if all(isinstance(value, dict) for value in values):
            combined[key] = _combine(values, statistic)
        elif all(isinstance(value, int | float) for value in values):
            combined[key] = statistic(values)
    return combined
