"""Keeping an evaluation set's articles out of a corpus."""

from collections.abc import Iterable
from functools import lru_cache

from qgcore.datasets.overlap import PassageIndex
from qgcore.datasets.titles import read_articles, title_key


class Exclusions:
    def __init__(self, titles: Iterable[str], contexts: Iterable[str]) -> None:
        self._titles = set(titles)
        self._index = PassageIndex(contexts)

    def reason(self, title: str, text: str) -> str | None:
        if self._titles and title_key(title) in self._titles:
            return "excluded_title"
        return "excluded_text" if self._index.should_exclude(text) else None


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
