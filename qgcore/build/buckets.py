"""Files of keys in which row group b holds the ids of bucket b, so that a bucket reads only its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qgcore.storage import parquet

BUCKETS = 16  # by an id's first hexadecimal digit


def to_bytes(keys: pa.Table) -> bytes:
    buckets, sink = _buckets_of(keys), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, keys.schema, compression="zstd", write_page_checksum=True) as writer:
        for bucket in range(BUCKETS):
            writer.write_table(keys.take(np.flatnonzero(buckets == bucket)))
    return sink.getvalue().to_pybytes()


def sizes(keys: pa.Table) -> list[int]:
    return np.bincount(_buckets_of(keys), minlength=BUCKETS).tolist()


def read(url: str, bucket: int) -> pa.Table:
    with parquet.open_parquet(url) as file:
        return file.read_row_group(bucket, use_threads=False)


def _buckets_of(keys: pa.Table) -> np.ndarray:
    return np.array([int(digit, 16) for digit in pc.utf8_slice_codeunits(keys["id"], 0, 1).to_pylist()], np.int64)
