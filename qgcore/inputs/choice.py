"""Taking only the articles that --include lists, or that are in a --category."""

from dataclasses import dataclass
from functools import lru_cache

from qgcore.counters import Counters
from qgcore.datasets.titles import read_titles, title_key
from qgcore.wiki.categories import categories_among
from qgcore.wiki.dump.pages import Page

UNMATCHED = "unmatched"  # a group of counts: the titles and categories that chose nothing

_TITLES, _CATEGORIES = "titles", "categories"
_MOST_NAMED = 1000


@dataclass(frozen=True)
class Choice:
    """It notes in a counters what has matched, and `count_unmatched` takes those notes out again."""

    titles: frozenset[str]  # their keys
    categories: tuple[str, ...]

    def takes_title(self, title: str, counters: Counters) -> bool:
        if is_listed := (key := title_key(title)) in self.titles:
            counters.add(_matched(_TITLES), key)
        return is_listed

    def takes_page(self, page: Page, counters: Counters) -> bool:
        categories = categories_among(self.categories, page.text, page.site) if self.categories else ()
        for name in categories:
            counters.add(_matched(_CATEGORIES), name)
        return self.takes_title(page.title, counters) or bool(categories)

    def count_unmatched(self, counters: Counters) -> bool:
        """In the counters of all the splits. Whether anything has matched."""
        any_matched = False
        for kind, wanted in ((_TITLES, self.titles), (_CATEGORIES, self.categories)):
            matched = counters.counts.pop(_matched(kind), ())
            any_matched |= bool(matched)
            for place, name in enumerate(sorted(set(wanted).difference(matched))):
                counters.add(UNMATCHED, kind, example=name if place < _MOST_NAMED else None)
        return any_matched


@lru_cache(maxsize=1)
def load_choice(stamped_urls: tuple[tuple[str, str], ...], categories: tuple[str, ...]) -> Choice | None:
    """None takes every article. Once a process, while the files' stamps stay the same."""
    titles = frozenset(title for url, _ in stamped_urls for title in read_titles(url))
    return Choice(titles, categories) if stamped_urls or categories else None


def _matched(kind: str) -> str:
    return f"matched_{kind}"
