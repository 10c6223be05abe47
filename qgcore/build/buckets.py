"""Files of keys in which row group b holds the ids of bucket b, so that a bucket's step reads only its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qgcore.storage import parquet

BUCKETS = 16  # by an id's first hexadecimal digit


def to_bytes(keys: pa.Table) -> bytes:
    """Serialise a table with an `id` column, with one row group for each bucket."""
    buckets = _bucket_numbers(keys)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, keys.schema, compression="zstd", write_page_checksum=True) as writer:
        for bucket in range(BUCKETS):
            writer.write_table(keys.take(np.flatnonzero(buckets == bucket)))
    return sink.getvalue().to_pybytes()


def sizes(keys: pa.Table) -> list[int]:
    """Count the rows of each bucket."""
    return np.bincount(_bucket_numbers(keys), minlength=BUCKETS).tolist()


def read(url: str, bucket: int) -> pa.Table:
    """Read one bucket's rows from a file of `to_bytes`."""
    with parquet.open_parquet(url) as file:
        return file.read_row_group(bucket, use_threads=False)


def _bucket_numbers(keys: pa.Table) -> np.ndarray:
    return np.array([int(digit, 16) for digit in pc.utf8_slice_codeunits(keys["id"], 0, 1).to_pylist()], np.int64)
