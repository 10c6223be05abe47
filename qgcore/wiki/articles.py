"""Read one split of a dump as paragraphs, and count what is left out."""

import logging
from collections.abc import Callable, Iterator

from qgcore.counters import Counters
from qgcore.errors import is_out_of_memory
from qgcore.paragraph import Paragraph
from qgcore.wiki.dump.pages import Page
from qgcore.wiki.dump.splits import DumpSplit, read_pages
from qgcore.wiki.errors import TooDeep
from qgcore.wiki.wikitext.cleaner import clean

_ROUTINE_SKIPS = ("redirect", "other_namespace")  # too common to be worth an example


def read_paragraphs(
    split: DumpSplit,
    counters: Counters,
    on_bytes: Callable[[int], None] | None = None,
    takes: Callable[[Page], bool] | None = None,
) -> Iterator[Paragraph]:
    """Yield the prose of the split's articles in order, and count every page and every paragraph that is left out.

    An article that `takes` refuses is not cleaned. DamagedDump is raised after the last good page has been yielded.
    """
    for page in read_pages(split, on_bytes):
        if page.skip in _ROUTINE_SKIPS:
            counters.add("pages", page.skip)
        elif page.skip:
            counters.add("pages", page.skip, example=page.title or f"id {page.id}")
        elif takes and not takes(page):
            counters.add("pages", "not_chosen")
        else:
            yield from _read_article(page, counters)


def _read_article(page: Page, counters: Counters) -> Iterator[Paragraph]:
    try:
        paragraphs = clean(page.text, page.site)
    except TooDeep:
        counters.add("pages", "too_deep", example=page.title)
        return
    except Exception as error:  # a fault that one page brings out must not sink a run of millions
        if is_out_of_memory(error):  # the machine's fault, and not the page's
            raise
        logging.getLogger(__name__).debug("Cannot clean %r", page.title, exc_info=True)
        counters.add("pages", "failed", example=page.title)
        return

    counters.add("pages", "article")
    url = page.site.permalink(page.revision_id)
    for position, prose in enumerate(paragraphs):
        for name in prose.unknown_templates:
            counters.add("unknown_templates", name)
        if prose.flaw == "hidden":
            counters.add("left_out", prose.flaw)
        elif prose.flaw:
            counters.add("paragraphs", prose.flaw)
        else:
            yield Paragraph(page.title, prose.text, prose.section, position, page.id, page.revision_id, url)
