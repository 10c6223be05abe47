"""Parquet files, through the one file layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.errors import InputError, is_out_of_memory
from qgcore.storage.input_files import open_stored, require_plausible_size, with_seeking

ROW_GROUP_ROWS = 2000

_BATCH_ROWS = 32  # few, since a dictionary page can repeat one huge value in every row
_BLOCK_BYTES = 1 << 16  # small, since a column or a row group is often read alone
_VALUE_BYTES = 16  # the least that a value takes once it is in a row
_WHOLE_FILE_BYTES = 1 << 27
_COLUMN_BUFFER_BYTES = 1 << 20  # without one, a column of a whole row group is held


@contextmanager
def open_parquet(url: str, block_size: int = _BLOCK_BYTES) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. Any damage that reading it meets is an InputError."""
    with open_stored(url, block_size) as file:
        try:
            yield pq.ParquetFile(
                with_seeking(file),
                pre_buffer=False,  # Arrow's own threads can abort Python at its exit
                buffer_size=_COLUMN_BUFFER_BYTES,
                page_checksum_verification=True,
            )
        except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
            if is_out_of_memory(error) or getattr(error, "errno", None):  # Arrow's OSErrors have no number
                raise
            raise _damaged(url, str(error)) from error


def _damaged(url: str, cause: str) -> InputError:
    printable = "".join(character if character.isprintable() else " " for character in cause)
    return InputError(f"{url}: is not a whole Parquet file ({' '.join(printable.split())[:200]}); copy it again")


def read_rows(url: str, columns: list[str] | None = None, groups: range | None = None) -> Iterator[dict[str, Any]]:
    """Yield the rows of some row groups, or of all. A file that unpacks to an implausible size is refused."""
    with open_parquet(url) as file:
        stored_bytes = file.metadata.serialized_size + _compressed_bytes(file)
        require_plausible_size(url, _declared_bytes(file), stored_bytes)
        groups = range(file.num_row_groups) if groups is None else groups
        missing_rows = sum(file.metadata.row_group(group).num_rows for group in groups)
        unpacked_bytes = 0
        for batch in file.iter_batches(_BATCH_ROWS, list(groups), columns, use_threads=False):
            missing_rows -= len(batch)
            unpacked_bytes += sum(map(_decoded_bytes, batch.columns))
            require_plausible_size(url, unpacked_bytes, stored_bytes)
            yield from batch.to_pylist()
    if missing_rows:  # Arrow passes over a page whose header it does not know
        raise _damaged(url, "its pages do not hold the rows that it lists")


def _decoded_bytes(column: pa.Array) -> int:
    return (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes


def _declared_bytes(file: pq.ParquetFile) -> int:
    """Return the unpacked size that the footer states. Runs of equal values take no space there, but do in memory."""
    return sum(max(chunk.total_uncompressed_size, _VALUE_BYTES * chunk.num_values) for chunk in _column_chunks(file))


def _compressed_bytes(file: pq.ParquetFile) -> int:
    return sum(chunk.total_compressed_size for chunk in _column_chunks(file))


def _column_chunks(file: pq.ParquetFile) -> Iterator[pq.ColumnChunkMetaData]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        yield from map(group.column, range(group.num_columns))


def read_table(url: str) -> pa.Table:
    """Read a whole file. From a store it comes in one piece, and not in a request for each column chunk."""
    with open_parquet(url, _WHOLE_FILE_BYTES) as file:
        return file.read(use_threads=False)


def to_bytes(table: pa.Table) -> bytes:
    """Encode a table as a compressed Parquet file with checksums."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=ROW_GROUP_ROWS, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()
