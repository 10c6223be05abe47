"""Taking only the articles that --include lists, or that are in a --category."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from qgcore.datasets.titles import read_titles, title_key
from qgcore.wiki.categories import categories_among
from qgcore.wiki.dump.pages import Page

UNMATCHED = "unmatched"  # a group of counts: the titles and categories that chose nothing


class Criterion(NamedTuple):
    """One title or category that the user asked for."""

    kind: str  # "titles" or "categories"
    name: str


@dataclass(frozen=True)
class Choice:
    """The articles to take. One is taken if it meets any criterion."""

    titles: frozenset[str]  # their keys
    categories: tuple[str, ...]

    def criteria(self) -> set[Criterion]:
        titles = {Criterion("titles", title) for title in self.titles}
        return titles | {Criterion("categories", name) for name in self.categories}

    def met_by_title(self, title: str) -> list[Criterion]:
        key = title_key(title)
        return [Criterion("titles", key)] if key in self.titles else []

    def met_by_page(self, page: Page) -> list[Criterion]:
        categories = categories_among(self.categories, page.text, page.site) if self.categories else ()
        return self.met_by_title(page.title) + [Criterion("categories", name) for name in categories]


@lru_cache(maxsize=1)
def load_choice(versioned_urls: tuple[tuple[str, str], ...], categories: tuple[str, ...]) -> Choice | None:
    """Read the files of titles, once a process while their versions stay the same. None takes every article."""
    if not versioned_urls and not categories:
        return None
    return Choice(frozenset(title for url, _ in versioned_urls for title in read_titles(url)), categories)
