"""Parquet files, through the one file layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.errors import InputError
from qgcore.storage import files

ROW_GROUP_ROWS = 2000


@contextmanager
def open_parquet(url: str) -> Iterator[pq.ParquetFile]:
    fs, path = files.locate(url)
    with fs.open(path, "rb") as file:
        try:
            yield pq.ParquetFile(file, pre_buffer=False)  # Arrow's own threads can abort Python at its exit
        except pa.ArrowInvalid as error:
            raise InputError(f"{url}: is not a whole Parquet file ({error}); copy it again") from error


def read_rows(url: str, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    with open_parquet(url) as file:
        for batch in file.iter_batches(ROW_GROUP_ROWS, columns=columns, use_threads=False):
            yield from batch.to_pylist()


def read_table(url: str) -> pa.Table:
    with open_parquet(url) as file:
        return file.read(use_threads=False)


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=ROW_GROUP_ROWS, compression="zstd")
    return sink.getvalue().to_pybytes()
