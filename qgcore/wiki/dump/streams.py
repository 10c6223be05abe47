"""Unpack a dump's bytes piece by piece."""

import gzip
import lzma
import zlib
from collections.abc import Iterator
from typing import IO, Any

import fsspec

from qgcore.storage.input_files import open_stored
from qgcore.wiki.dump.bz2_blocks import CUT_SHORT, from_block, from_stream
from qgcore.wiki.errors import BrokenBytes

_READ_BYTES = 1 << 16
_FETCH_BYTES = 1 << 22


def open_dump(url: str) -> IO[bytes]:
    return open_stored(url, _FETCH_BYTES)


def unpack(
    file: IO[bytes], codec: str | None, start: int = 0, end: int | None = None, *, by_blocks: bool = False
) -> Iterator[tuple[bytes, bool]]:
    """Yield the pieces from `start` to the end of the file, each with whether it belongs to the range [start, end).

    A bz2 stream, or else each block, belongs to the range in which it begins. Only bz2 and plain files have ranges.
    """
    if codec == "bz2":
        for block in from_block(file, start, end) if by_blocks else from_stream(file, start, end):
            offset = block.block_offset if by_blocks else block.stream_offset
            yield block.content, end is None or (offset or 0) < end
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
            raise BrokenBytes(CUT_SHORT) from error
        except (gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise BrokenBytes(f"its {codec} data is corrupt: {error}") from error
