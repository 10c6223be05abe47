"""Phase 2. Within a bucket of ids, keep one of each duplicate, and only those that the sample could take.

Each is marked with where a previous corpus has it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build import buckets, previous
from qgcore.build.job import Job
from qgcore.build.phases.extraction import staged_parts
from qgcore.storage import parquet
from qgcore.tally import Tally

PHASE = "select"


def select_bucket(job: Job, bucket: int) -> None:
    store, name = job.store, f"{bucket:03}"
    if store.committed(PHASE, name):
        return
    tables = []
    for part in staged_parts(store):
        keys = buckets.read(store.url(part["keys"]), bucket)
        tables.append(keys.drop_columns("row").append_column("row", pc.add(keys["row"], part["first"])))
    tally, path = Tally(), None
    if total := sum(map(len, tables)):
        distinct = _first_of_each(pa.concat_tables(tables))
        sources = pa.array(previous.locate(store, bucket, distinct["id"]))
        kept = (
            distinct.select(["row", "rank"])
            .append_column("source", sources)
            .sort_by("rank")
            .slice(0, job.extraction.sample)
        )
        tally.add("paragraphs", "duplicate", total - len(distinct))
        tally.add("paragraphs", "not_sampled", len(distinct) - len(kept))
        path = store.stage(parquet.to_bytes(kept))
    store.commit(PHASE, name, {"kept": path, **tally.to_json()})


def _first_of_each(keys: pa.Table) -> pa.Table:
    """Of each id, the lowest document and position. Shorter document ids come first, so numbers are in order."""
    keys = keys.append_column("digits", pc.utf8_length(keys["document_id"]))
    keys = keys.sort_by([(column, "ascending") for column in ("id", "digits", "document_id", "position", "row")])
    differs = pc.not_equal(keys["id"].slice(1), keys["id"].slice(0, len(keys) - 1)).to_numpy()
    return keys.filter(pa.array(np.concatenate([[True], differs]).astype(bool)))
