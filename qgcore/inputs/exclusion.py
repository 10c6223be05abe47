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
def load_exclusions(stamped_urls: tuple[tuple[str, str], ...], single_titles: bool = True) -> Exclusions:
    """Once a process, while the files' stamps stay the same."""
    return read_exclusions((url for url, _ in stamped_urls), single_titles=single_titles)


def read_exclusions(urls: Iterable[str], *, single_titles: bool) -> Exclusions:
    """Without `single_titles`, a set of questions that has only one title excludes by its text alone.

    Such a title, like "Reddit comments", names a whole collection, of which the set holds some paragraphs.
    """
    titles: set[str] = set()
    contexts: set[str] = set()
    for own_titles, own_contexts in map(read_articles, urls):
        if single_titles or len(own_titles) > 1 or not own_contexts:
            titles |= own_titles
        contexts |= own_contexts
    return Exclusions(titles, contexts)


def _runs(text: str) -> np.ndarray:
    """Hashes that hold within this process only. A text shorter than a run is one run."""
    found = words(text)
    runs = zip(*(found[at:] for at in range(_RUN_WORDS)), strict=False) if len(found) >= _RUN_WORDS else [(*found,)]
    return np.fromiter(map(hash, runs), np.int64)
