"""The plain baseline: every article through mwparserfromhell's `strip_code`. Its arguments are a dump and a file."""

import sys
from collections.abc import Iterator

import mwparserfromhell

from qgcore.wiki.dump.pages import parse_pages
from qgcore.wiki.dump.splits import plan_splits, read_xml


def stripped_articles(dump: str) -> Iterator[str]:
    for split in plan_splits(dump):
        for page in parse_pages(read_xml(split), dump):
            if not page.skip:
                yield mwparserfromhell.parse(page.text).strip_code() + "\n"


if __name__ == "__main__":
    with open(sys.argv[2], "w", encoding="utf-8") as output:
        output.writelines(stripped_articles(sys.argv[1]))
