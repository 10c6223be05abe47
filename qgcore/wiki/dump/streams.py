"""A dump's bytes, unpacked piece by piece."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

import fsspec

from qgcore.storage.input_files import open_stored
from qgcore.wiki.errors import BrokenBytes

# "BZh", the block size, then the magic number of a first block or of an empty stream's end.
_BZ2_STREAM = re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)")
_BZ2_STREAM_BYTES = 10
_READ_BYTES = 1 << 16
# A failed bz2 call returns nothing, so each is fed less than a block: then a bad block spares the one before it.
_BZ2_READ_BYTES = 1 << 14
_MAX_PIECE_BYTES = 1 << 23
_FETCH_BYTES = 1 << 22
_CUT_SHORT = "its compressed data is cut short"


def open_dump(url: str) -> IO[bytes]:
    return open_stored(url, _FETCH_BYTES)


def find_stream(file: IO[bytes], start: int, end: int | None) -> int | None:
    """The offset of the first bz2 stream that begins in [start, end)."""
    file.seek(start)
    window = b""  # from `start` on
    while (end is None or start < end) and (more := file.read(_READ_BYTES)):
        window += more
        if match := _BZ2_STREAM.search(window):
            return start + match.start() if end is None or start + match.start() < end else None
        searched = max(len(window) - _BZ2_STREAM_BYTES, 0)
        start, window = start + searched, window[searched:]
    return None


def unpack(file: IO[bytes], codec: str | None, start: int = 0, end: int | None = None) -> Iterator[tuple[bytes, bool]]:
    """Pieces from `start` to the end of the file, each with whether it belongs to the range [start, end).

    A bz2 stream belongs to the range in which it begins. Only bz2 and plain files can be read by range.
    """
    if codec == "bz2":
        first = find_stream(file, start, end) if start else 0
        if first is None:
            return
        if start:
            file.seek(first)
        for piece, stream in _bz2_pieces(file, first):
            yield piece, end is None or stream < end
    elif codec is None:
        if start:
            file.seek(start)
        while end is not None and (piece := file.read(min(_READ_BYTES, end - file.tell()))):
            yield piece, True
        while piece := file.read(_READ_BYTES):
            yield piece, end is None
    else:
        try:
            unpacked: Any = fsspec.compression.compr[codec](file, mode="rb")
            while piece := unpacked.read1(_READ_BYTES):  # `read` would lose what precedes a fault
                yield piece, True
        except EOFError as error:
            raise BrokenBytes(_CUT_SHORT) from error
        except (gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise BrokenBytes(f"its {codec} data is corrupt: {error}") from error


def _bz2_pieces(file: IO[bytes], offset: int) -> Iterator[tuple[bytes, int]]:
    """Pieces, each with its stream's offset. `bz2.open` would take a corrupt stream header for the end of the file."""
    packed = b""
    while packed := packed or file.read(_BZ2_READ_BYTES):
        stream, unpacker = offset, bz2.BZ2Decompressor()
        while True:
            offset += len(packed)
            try:
                piece = unpacker.decompress(packed, _MAX_PIECE_BYTES)
                # A block's checksum is tested only once all of it is out.
                while not unpacker.eof and len(piece) < _MAX_PIECE_BYTES:
                    if not (more := unpacker.decompress(b"", _MAX_PIECE_BYTES)):
                        break
                    piece += more
            except OSError as error:
                raise BrokenBytes(f"the bz2 stream at byte {stream:,} is corrupt") from error
            if piece:
                yield piece, stream
            if unpacker.eof:
                break
            packed = b""
            if len(piece) < _MAX_PIECE_BYTES and not (packed := file.read(_BZ2_READ_BYTES)):
                raise BrokenBytes(_CUT_SHORT)
        packed = unpacker.unused_data
        offset -= len(packed)
