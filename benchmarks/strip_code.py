"""The plain baseline for extraction, mwparserfromhell's `strip_code`: `python -m benchmarks.strip_code DUMP OUTPUT`.

It is a module of its own, so that its timed process imports no more than it needs.
"""

import sys
from collections.abc import Iterator

import mwparserfromhell

from qgcore.wiki.dump.pages import parse_pages
from qgcore.wiki.dump.splits import plan_splits, read_xml


def stripped_articles(dump: str) -> Iterator[str]:
    """Yield the text of each article of a dump, as `strip_code` leaves it."""
    for split in plan_splits(dump):
        for page in parse_pages(read_xml(split), dump):
            if not page.skip:
                yield mwparserfromhell.parse(page.text).strip_code() + "\n"


if __name__ == "__main__":
    with open(sys.argv[2], "w", encoding="utf-8") as output:
        output.writelines(stripped_articles(sys.argv[1]))
