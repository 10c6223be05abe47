"""Phase 2. Within a bucket of ids, keep one of each duplicate, and only the paragraphs that the sample could take.

Each is marked with the shard of a reused corpus that has it.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build import buckets, given_answers
from qgcore.build.commit_log import SELECTED, Commit, CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import extract, reuse
from qgcore.counters import Counters
from qgcore.errors import require_balance
from qgcore.storage import parallel, parquet

PHASE = SELECTED


def select_bucket(job: Job, bucket: int) -> None:
    """Commit a file with the row number, sample rank and source of each paragraph that a bucket keeps."""
    log = job.log
    if log.read_intact(PHASE, _name(bucket), lambda commit: filter(None, [commit["kept"]])):
        return
    extracted = extract.read_summary(log)
    expected = extracted["bucket_rows"][bucket]
    tables = parallel.thread_map(partial(_read_keys, log, bucket), extracted["parts"] if expected else ())
    require_balance(f"{job.output}: bucket {bucket}", extracted=expected, read=sum(map(len, tables)))

    counters = Counters()
    path = None
    if expected:
        keys = pa.concat_tables(tables)
        distinct = _drop_duplicates(keys)
        columns = ["row", "rank"]
        reuse_keys = distinct["id"]
        if job.extraction.answers_column:
            distinct = given_answers.merge_duplicates(distinct, keys, counters)
            columns += ["id", given_answers.COLUMN]
            reuse_keys = given_answers.reuse_keys(distinct)
        sources = pa.array(reuse.find_sources(job, bucket, reuse_keys))
        kept = distinct.select(columns).append_column("source", sources).sort_by("rank").slice(0, job.extraction.sample)
        counters.add("paragraphs", "duplicate", len(keys) - len(distinct))
        counters.add("paragraphs", "not_sampled", len(distinct) - len(kept))
        path = log.stage(parquet.to_bytes(kept))
    log.commit(PHASE, _name(bucket), {"kept": path, **counters.to_json()})


def commits(log: CommitLog) -> list[Commit]:
    """Read every bucket's record."""
    return log.require_all(PHASE, map(_name, range(buckets.BUCKETS)))


def _name(bucket: int) -> str:
    return f"{bucket:03}"


def _read_keys(log: CommitLog, bucket: int, part: dict[str, Any]) -> pa.Table:
    """Read a part's keys of one bucket, with their rows numbered among those of all the parts."""
    keys = buckets.read(log.url(part["keys"]), bucket)
    return keys.drop_columns("row").append_column("row", pc.add(keys["row"], part["first"]))


def _drop_duplicates(keys: pa.Table) -> pa.Table:
    """Keep the row of each id that has the lowest document and position, and sort by id."""
    keys = keys.append_column("digits", pc.utf8_length(keys["document_id"]))  # so that numbers sort by their value
    keys = keys.sort_by([(column, "ascending") for column in ("id", "digits", "document_id", "position", "row")])
    differs = pc.not_equal(keys["id"].slice(1), keys["id"].slice(0, len(keys) - 1)).to_numpy()
    return keys.filter(pa.array(np.concatenate([[True], differs]).astype(bool)))
