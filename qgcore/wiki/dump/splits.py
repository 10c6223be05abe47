"""Cut a dump into byte ranges that workers read apart, each as an XML document of its own."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from qgcore.errors import InputError, require_at_least
from qgcore.storage.locations import compression, suffix
from qgcore.wiki.dump.bz2_blocks import find_stream
from qgcore.wiki.dump.cirrus import is_cirrus_dump, parse_cirrus_pages
from qgcore.wiki.dump.index import is_index
from qgcore.wiki.dump.pages import Page, parse_pages
from qgcore.wiki.dump.streams import open_dump, unpack
from qgcore.wiki.errors import BrokenBytes, DamagedDump

SPLIT_BYTES = 8 << 20
_HEAD_BYTES = 1 << 20  # holds any siteinfo, and any first stream that pbzip2 writes
_PAGE = b"<page>"  # text is escaped, so these bytes are always the tag
_HEADER_END = b"</siteinfo>"
_CODECS = (None, "bz2", "gzip", "xz", "lzma")


@dataclass(frozen=True)
class DumpSplit:
    """The pages whose opening tag lies in a byte range, or in a bz2 stream that begins there."""

    url: str
    start: int = 0
    end: int | None = None  # None reads to the end of the file


@dataclass(frozen=True)
class BlockSplit(DumpSplit):
    """The pages of one long bz2 stream whose opening tag lies in a block that begins in the range."""


def plan_splits(url: str, split_bytes: int = SPLIT_BYTES) -> list[DumpSplit]:
    """Cover a dump with ranges, from its size and its head alone. A file that is not a dump is an InputError."""
    require_at_least(1, split_bytes=split_bytes)
    if is_index(url):
        raise InputError(f"{url}: is the index of a multistream dump; give the dump itself, which needs no index")
    codec = "7z" if suffix(url) == ".7z" else compression(url)
    if codec not in _CODECS:
        raise InputError(f"{url}: {codec} files are not read; unpack it, or give a bz2, gz or xz dump")
    if is_cirrus_dump(url):
        return [DumpSplit(url)]

    try:
        with open_dump(url) as file:
            head = _read_head(file, codec, _PAGE)
            _require_dump(head, url)
            size = file.seek(0, io.SEEK_END) if file.seekable() else 0
            if size <= split_bytes or codec not in (None, "bz2") or _PAGE not in head:
                return [DumpSplit(url)]
            is_one_stream = codec == "bz2" and find_stream(file, 1, _HEAD_BYTES) is None
    except BrokenBytes as error:
        raise InputError(f"{url}: is no dump, or is damaged at its start ({error}); download it again") from error

    split_type = BlockSplit if is_one_stream else DumpSplit
    starts = range(0, size, split_bytes)
    return [split_type(url, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def read_pages(split: DumpSplit, on_bytes: Callable[[int], None] | None = None) -> Iterator[Page]:
    """Yield the pages of a split, of an XML dump or of a CirrusSearch dump."""
    parse = parse_cirrus_pages if is_cirrus_dump(split.url) else parse_pages
    return parse(read_xml(split, on_bytes), split.url)


def read_xml(split: DumpSplit, on_bytes: Callable[[int], None] | None = None) -> Iterator[bytes]:
    """Yield a split's unpacked bytes in pieces. A part of a dump gets the dump's header and a closing tag.

    `on_bytes` is told how many more of the file's stored bytes have been read.
    """
    codec = compression(split.url)
    with open_dump(split.url) as file:
        head = _read_head(file, codec, _HEADER_END, _PAGE) if split.start else b""
        header = b"".join(head.partition(_PAGE)[0].partition(_HEADER_END)[:2])
        pieces = unpack(file, codec, split.start, split.end, by_blocks=isinstance(split, BlockSplit))
        is_whole_file = not split.start and split.end is None
        reported = split.start
        for piece in (piece for piece, _ in pieces) if is_whole_file else _pages_in_range(pieces, header):
            if on_bytes:
                position = file.tell() if split.end is None else min(file.tell(), split.end)
                on_bytes(position - reported)
                reported = position
            yield piece


def _read_head(file: IO[bytes], codec: str | None, *ends: bytes) -> bytes:
    """Read the XML up to one of `ends`, or somewhat more. Damage after the first bytes is left for the reader."""
    head = b""
    try:
        for piece, _ in unpack(file, codec):
            head += piece[:_HEAD_BYTES]
            if any(end in head for end in ends) or len(head) >= _HEAD_BYTES:
                break
    except BrokenBytes:
        if not head:
            raise
    return head


def _require_dump(head: bytes, url: str) -> None:
    with suppress(DamagedDump):  # a head ends in mid-file
        next(parse_pages([head], url), None)


def _pages_in_range(pieces: Iterable[tuple[bytes, bool]], header: bytes) -> Iterator[bytes]:
    """Skip to the first page that opens in the range, and read on to the first that opens after it.

    So a page may straddle blocks, and every seam between two blocks is crossed, and checked, by some split.
    """
    has_started = not header
    held_back = b""  # what may be the beginning of a page's tag
    bytes_in_range = 0  # at the front of `data`
    for piece, is_in_range in pieces:
        data = held_back + piece
        if is_in_range:
            bytes_in_range = len(data)

        first_page = -1 if has_started else data.find(_PAGE)
        if 0 <= first_page < bytes_in_range:
            yield header
            has_started = True
            data = data[first_page:]
            bytes_in_range -= first_page

        next_splits_page = -1 if is_in_range else data.find(_PAGE, max(bytes_in_range, 0))
        if next_splits_page >= 0:
            if has_started:
                yield data[:next_splits_page] + b"</mediawiki>"
            return

        tag_start = data.rfind(b"<", 1 - len(_PAGE))
        cut = len(data) if tag_start < 0 else tag_start
        held_back = data[cut:]
        bytes_in_range -= cut
        if has_started:
            yield data[:cut]
        elif not is_in_range and bytes_in_range <= 0:
            return
    if has_started:
        yield held_back
