"""Keeping an evaluation set's articles out of a corpus."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from qgcore.datasets.titles import read_articles, title_key
from qgcore.text import words

# Later dumps reword paragraphs and rename articles, so text is compared by runs of words.
_RUN_WORDS = 5
_SHARED_RUNS = 0.3


class Exclusions:
    def __init__(self, titles: Iterable[str], contexts: Iterable[str]) -> None:
        self._titles = set(titles)
        self._runs = np.sort(np.concatenate([np.empty(0, np.int64), *map(_runs, contexts)]))

    def reason(self, title: str, text: str) -> str | None:
        if self._titles and title_key(title) in self._titles:
            return "excluded_title"
        if len(self._runs):
            runs = _runs(text)
            nearest = self._runs.take(self._runs.searchsorted(runs), mode="clip")
            if (nearest == runs).mean() >= _SHARED_RUNS:
                return "excluded_text"
        return None


@lru_cache(maxsize=1)
def load_exclusions(stamped_urls: tuple[tuple[str, str], ...]) -> Exclusions:
    """Once a process, while the files' stamps stay the same."""
    sets = [read_articles(url) for url, _ in stamped_urls]
    return Exclusions((t for titles, _ in sets for t in titles), (c for _, contexts in sets for c in contexts))


def _runs(text: str) -> np.ndarray:
    """Hashes that hold within this process only. A text shorter than a run is one run."""
    found = words(text)
    runs = zip(*(found[at:] for at in range(_RUN_WORDS)), strict=False) if len(found) >= _RUN_WORDS else [(*found,)]
    return np.fromiter(map(hash, runs), np.int64)
