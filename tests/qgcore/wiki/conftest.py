import pytest

from qgcore.counters import Counters
from qgcore.wiki.articles import read_paragraphs
from qgcore.wiki.dump.splits import SPLIT_BYTES, plan_splits
from qgcore.wiki.wikitext.cleaner import clean


@pytest.fixture(scope="session")
def prose():
    return lambda wikitext: [paragraph.text for paragraph in clean(wikitext) if not paragraph.flaw]


@pytest.fixture(scope="session")
def read():
    """A dump's paragraphs and counts."""

    def read_dump(url, split_bytes=SPLIT_BYTES):
        counters = Counters()
        return [p for split in plan_splits(str(url), split_bytes) for p in read_paragraphs(split, counters)], counters

    return read_dump
