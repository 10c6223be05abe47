"""A benchmark dump of any size: copies of a real one, in either of Wikimedia's layouts."""

import bz2
import re
from collections.abc import Iterator
from pathlib import Path

from qgcore.errors import InputError
from qgcore.wiki.dump.splits import DumpSplit, plan_splits, read_xml
from qgcore.wiki.errors import BrokenBytes

_PAGES_PER_STREAM = 100
_ID_STEP = 10**9  # above any real page id
_PAGE = re.compile(rb"<page>.*?</page>", re.DOTALL)
_TITLE_AND_ID = re.compile(rb"(</title>.*?<id>)(\d+)", re.DOTALL)
# The first plain word of each line that is no list item, table row, heading or template.
_FIRST_WORD = re.compile(rb"^(?![ |!{*#:;=])[^\n]*? [a-z]++(?= )", re.MULTILINE)


def read_pages(dump: str) -> tuple[bytes, list[bytes]]:
    """The header and each page's XML."""
    plan_splits(dump)  # refuses what is no dump
    try:
        xml = b"".join(read_xml(DumpSplit(dump)))
    except BrokenBytes as error:
        raise InputError(f"{dump}: is damaged ({error}); download it again") from error
    if not (pages := _PAGE.findall(xml)):
        raise InputError(f"{dump}: holds no page in UTF-8; give a dump as Wikimedia publishes it")
    return xml.partition(b"<page>")[0].rstrip() + b"\n", pages


def write_copies(header: bytes, pages: list[bytes], times: int, path: Path, *, one_stream: bool = False) -> int:
    """Returns the bytes of XML. Each copy has ids, titles and paragraphs of its own, so none is dropped as a repeat."""
    size = 0
    with bz2.open(path, "wb") if one_stream else path.open("wb") as file:
        for xml in _streams(header, pages, times):
            size += len(xml)
            file.write(xml if one_stream else bz2.compress(xml))
    return size


def _streams(header: bytes, pages: list[bytes], times: int) -> Iterator[bytes]:
    yield header
    for copy in range(times):
        for start in range(0, len(pages), _PAGES_PER_STREAM):
            yield b"".join(b"  %b\n" % _distinct(page, copy) for page in pages[start : start + _PAGES_PER_STREAM])
    yield b"</mediawiki>\n"


def _distinct(page: bytes, copy: int) -> bytes:
    if not copy:
        return page
    page = _TITLE_AND_ID.sub(lambda tags: b" %d%b%d" % (copy, tags[1], int(tags[2]) + copy * _ID_STEP), page, count=1)
    return _FIRST_WORD.sub(lambda line: b"%b%d" % (line[0], copy), page)
