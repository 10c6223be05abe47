"""Unpack a bz2 file block by block from any byte on, whether it is one stream or many.

A stream is "BZh" and a digit, its blocks, and an end. A block and an end each open with a mark of 48 bits, at any bit,
and then a CRC. So the bits from a block's mark to the next mark, put in a stream of their own, unpack alone. A mark can
also occur by chance within a block, and the CRC tells which are real.
"""

import io
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

import indexed_bzip2  # type: ignore[import-not-found]  # it has no stubs
import numpy as np

from qgcore.wiki.errors import BrokenBytes

BLOCK_MARK = 0x314159265359
END_MARK = 0x177245385090
CUT_SHORT = "its compressed data is cut short"

_MARKS = (BLOCK_MARK, END_MARK)
_MARK_BITS = 48
_CRC_BITS = 32
_HEADER_BITS = 32
_HEADERS = [int.from_bytes(b"BZh%d" % level) for level in range(1, 10)]
_STREAM_START = re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)")  # a header and either mark
_STREAM_START_BYTES = 10
_MAX_BLOCK_BITS = 20_000_000  # 900,000 symbols of at most 20 bits, and their tables
_MAX_CHANCE_MARKS = 16  # in one block; about one block in 70 million has any
_READ_BYTES = 1 << 16

# Wherever a mark begins, it covers a pair of bytes that lies at a multiple of four. So only those pairs are searched.
# A clue is such a pair's value, and the bit of the mark at which it begins.
_CLUES = [((mark >> (32 - bit)) & 0xFFFF, bit) for mark in _MARKS for bit in range(32)]
_BITS_BY_CLUE = {pair: [bit for other, bit in _CLUES if other == pair] for pair, _ in _CLUES}
_IS_CLUE = np.zeros(1 << 16, bool)
_IS_CLUE[list(_BITS_BY_CLUE)] = True


class Piece(NamedTuple):
    """The unpacked content of a block, and where in the file it came from."""

    content: bytes
    block_offset: int
    stream_offset: int | None  # None if reading began within that stream


class _Block(NamedTuple):
    start: int  # in bits
    stop: int
    crc: int
    content: bytes


def find_stream(file: IO[bytes], start: int, end: int | None) -> int | None:
    """Return the offset of the first stream that begins in [start, end)."""
    file.seek(start)
    window = b""  # the bytes from `start` on
    while end is None or start < end:
        data = file.read(_READ_BYTES)
        if not data:
            break
        window += data
        match = _STREAM_START.search(window)
        if match:
            offset = start + match.start()
            return offset if end is None or offset < end else None
        searched = max(len(window) - _STREAM_START_BYTES, 0)
        start += searched
        window = window[searched:]
    return None


def from_stream(file: IO[bytes], start: int, end: int | None) -> Iterator[Piece]:
    """Yield every block from the first stream that begins in [start, end) to the end of the file."""
    stream_offset = find_stream(file, start, end) if start else 0
    if stream_offset is not None:
        bits = _BitReader(file, stream_offset)
        yield from _read_blocks(bits, _skip_header(bits, stream_offset * 8), stream_offset)


def from_block(file: IO[bytes], start: int, end: int | None) -> Iterator[Piece]:
    """Yield every block from the first sound one that begins in [start, end) to the end of the file.

    Damage before that block is met by the reader of the previous range.
    """
    if not start:
        yield from from_stream(file, start, end)
        return
    bits = _BitReader(file, start)
    block = _first_sound_block(bits, start * 8, None if end is None else end * 8)
    if block:
        yield Piece(block.content, block.start // 8, None)
        yield from _read_blocks(bits, block.stop, None)


def _read_blocks(bits: "_BitReader", position: int, stream_offset: int | None) -> Iterator[Piece]:
    """Read from a mark to the end of the file, and check the CRC of each stream that is read whole."""
    stream_crc = 0
    while True:
        bits.forget_before(position)
        if bits.read_number(position, _MARK_BITS) != END_MARK:
            block = _read_block(bits, position)
            yield Piece(block.content, position // 8, stream_offset)
            position = block.stop
            stream_crc = ((stream_crc << 1 | stream_crc >> 31) ^ block.crc) & 0xFFFFFFFF
            continue

        if bits.read_number(position + _MARK_BITS, _CRC_BITS) != stream_crc and stream_offset is not None:
            raise _corrupt(position)
        stream_offset = (position + _MARK_BITS + _CRC_BITS + 7) // 8
        if not bits.load_until(stream_offset * 8 + 1):
            return
        position = _skip_header(bits, stream_offset * 8)
        stream_crc = 0


def _skip_header(bits: "_BitReader", position: int) -> int:
    if bits.read_number(position, _HEADER_BITS) not in _HEADERS:
        raise _corrupt(position)
    return position + _HEADER_BITS


def _first_sound_block(bits: "_BitReader", start: int, end: int | None) -> _Block | None:
    for mark in bits.find_marks(start, end):
        try:
            return _read_block(bits, mark)
        except BrokenBytes:
            continue
    return None


def _read_block(bits: "_BitReader", start: int) -> _Block:
    """Unpack the block at a position, trying each later mark as its end."""
    if bits.read_number(start, _MARK_BITS) != BLOCK_MARK:
        raise _corrupt(start)
    crc = bits.read_number(start + _MARK_BITS, _CRC_BITS)
    limit = start + _MAX_BLOCK_BITS
    stop = None
    for stop in islice(bits.find_marks(start + _MARK_BITS, limit), _MAX_CHANCE_MARKS + 1):
        content = _unpack_alone(bits.read_number(start, stop - start), stop - start, crc)
        if content:
            return _Block(start, stop, crc, content)
    raise _corrupt(start) if stop or bits.load_until(limit) else BrokenBytes(CUT_SHORT)


def _unpack_alone(block: int, length: int, crc: int) -> bytes | None:
    """Unpack these bits as a stream of their own, or return None unless they are exactly one sound block."""
    padding = -length % 8
    trailer = (END_MARK << _CRC_BITS | crc) << padding  # the CRC of a stream of one block is that block's
    trailer_bits = _MARK_BITS + _CRC_BITS + padding
    stream = b"BZh9" + (block << trailer_bits | trailer).to_bytes((length + trailer_bits) // 8)
    try:
        with indexed_bzip2.open(io.BytesIO(stream), parallelization=1) as unpacked:  # 5 times as fast as `bz2`
            return unpacked.read()
    except (RuntimeError, ValueError, IndexError):  # what C++'s exceptions become
        return None


def _corrupt(position: int) -> BrokenBytes:
    return BrokenBytes(f"its bz2 data is corrupt at byte {position // 8:,}")


class _BitReader:
    """A window on a file that only moves forward, with the marks in it. Positions are bits from the file's start."""

    def __init__(self, file: IO[bytes], offset: int) -> None:
        if offset:
            file.seek(offset)
        self._file = file
        self._offset = offset  # of the window, in bytes
        self._window = bytearray()
        self._marks: list[int] = []

    def load_until(self, stop: int) -> bool:
        """Read the bits before `stop`, and tell whether the file has them."""
        while self._end() < stop:
            if not self._load_more():
                return False
        return True

    def read_number(self, start: int, length: int) -> int:
        stop = start + length
        if not self.load_until(stop):
            raise BrokenBytes(CUT_SHORT)
        covering_bytes = self._window[start // 8 - self._offset : (stop + 7) // 8 - self._offset]
        return (int.from_bytes(covering_bytes) >> (-stop % 8)) & ((1 << length) - 1)

    def find_marks(self, start: int, end: int | None) -> Iterator[int]:
        """Yield the position of each mark, of either kind, that begins in [start, end)."""
        while end is None or start < end:
            index = bisect_left(self._marks, start)
            if index < len(self._marks):
                mark = self._marks[index]
                start = mark + 1
                if end is None or mark < end:
                    yield mark
            elif (end is not None and self._end() >= end + _MARK_BITS) or not self._load_more():
                return

    def forget_before(self, position: int) -> None:
        del self._window[: position // 8 - self._offset]
        del self._marks[: bisect_left(self._marks, position)]
        self._offset = position // 8

    def _end(self) -> int:
        return (self._offset + len(self._window)) * 8

    def _load_more(self) -> bool:
        """Extend the window and note the marks that this completes. Return False at the end of the file."""
        data = self._file.read(_READ_BYTES)
        if not data:
            return False
        old_end = self._end()
        search_from = max(0, len(self._window) - _MARK_BITS // 8)  # a mark may straddle two reads
        self._window += data

        first_bit = (self._offset + search_from) * 8
        pairs = np.frombuffer(self._window[search_from:], ">u2", (len(self._window) - search_from) // 2)[::2]
        new_marks = []
        for index in np.flatnonzero(_IS_CLUE.take(pairs)).tolist():
            for bit in _BITS_BY_CLUE[pairs[index]]:
                position = first_bit + 32 * index - bit
                is_new = position >= first_bit and old_end < position + _MARK_BITS <= self._end()
                if is_new and self.read_number(position, _MARK_BITS) in _MARKS:
                    new_marks.append(position)
        self._marks += sorted(new_marks)
        return True
