"""A split of a dump, as paragraphs and counts."""

import logging
from collections.abc import Callable, Iterator

from qgcore.counters import Counters
from qgcore.errors import is_out_of_memory
from qgcore.paragraph import Paragraph
from qgcore.wiki.dump.pages import Page, parse_pages
from qgcore.wiki.dump.splits import DumpSplit, read_xml
from qgcore.wiki.errors import TooDeep
from qgcore.wiki.wikitext.cleaner import clean

_ROUTINE = ("redirect", "other_namespace")


def read_paragraphs(
    split: DumpSplit,
    counters: Counters,
    on_bytes: Callable[[int], None] | None = None,
    takes: Callable[[Page, Counters], bool] | None = None,
) -> Iterator[Paragraph]:
    """The prose of the split's articles, in order. Counts every page, and the paragraphs that are left out.

    An article that `takes` refuses is not cleaned.
    Damage is a DamagedDump, raised once the pages before it have been yielded.
    """
    for page in parse_pages(read_xml(split, on_bytes), split.url):
        if page.skip:
            counters.add("pages", page.skip, example=None if page.skip in _ROUTINE else page.title or f"id {page.id}")
        elif takes and not takes(page, counters):
            counters.add("pages", "not_chosen")
        else:
            yield from _read_article(page, counters)


def _read_article(page: Page, counters: Counters) -> Iterator[Paragraph]:
    try:
        found = clean(page.text, page.site)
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
    for position, prose in enumerate(found):
        for name in prose.unknown_templates:
            counters.add("unknown_templates", name)
        if prose.flaw:
            counters.add("paragraphs", prose.flaw)
        else:
            yield Paragraph(page.title, prose.text, prose.section, position, page.id, page.revision_id, url)
