"""Files of keys in which row group b holds the ids of bucket b, so that a bucket reads only its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qgcore.storage import parquet

BUCKETS = 16  # by an id's first hexadecimal digit


def to_bytes(keys: pa.Table) -> bytes:
    digits = np.array([int(digit, 16) for digit in pc.utf8_slice_codeunits(keys["id"], 0, 1).to_pylist()])
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, keys.schema, compression="zstd") as writer:
        for bucket in range(BUCKETS):
            writer.write_table(keys.take(np.flatnonzero(digits == bucket)))
    return sink.getvalue().to_pybytes()


def read(url: str, bucket: int) -> pa.Table:
    with parquet.open_parquet(url) as file:
        return file.read_row_group(bucket, use_threads=False)
