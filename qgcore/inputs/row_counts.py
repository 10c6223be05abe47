"""Counting the rows of each document of a table, in which every row may have an id of its own."""

from collections.abc import Mapping

import numpy as np


class RowCounts:
    """A document takes 12 bytes, a tenth of what it would in a dict: a 64-bit hash of its id, and a count."""

    def __init__(self) -> None:
        # Sorted hashes with their counts. Each run is under half as long as the one before, so there are few.
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, rows: Mapping[str, int]) -> dict[str, int]:
        """Count more rows. Returns the counts so far of those documents that already had some."""
        hashes, more = np.fromiter(map(hash, rows), np.int64), np.fromiter(rows.values(), np.int32)
        so_far = np.zeros_like(more)
        for run_hashes, run_counts in self._runs:
            places = run_hashes.searchsorted(hashes)
            known = run_hashes.take(places, mode="clip") == hashes
            so_far[known] = run_counts[places[known]]
            run_counts[places[known]] += more[known]
        if (new := so_far == 0).any():
            self._add_run(hashes[new], more[new])
        return {document: count for document, count in zip(rows, so_far.tolist(), strict=True) if count}

    def _add_run(self, hashes: np.ndarray, counts: np.ndarray) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(hashes):
            older_hashes, older_counts = self._runs.pop()
            hashes, counts = np.concatenate([older_hashes, hashes]), np.concatenate([older_counts, counts])
        order = hashes.argsort()
        self._runs.append((hashes[order], counts[order]))
