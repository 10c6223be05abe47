"""Phase 2. Within a bucket of ids, keep one of each duplicate, and only those that the sample could take.

Each is marked with where a previous corpus has it.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build import buckets, given_answers, previous
from qgcore.build.commit_log import SELECTED, Commit, CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import extract
from qgcore.counters import Counters
from qgcore.errors import require_balance
from qgcore.storage import parallel, parquet

PHASE = SELECTED


def select_bucket(job: Job, bucket: int) -> None:
    log, name = job.log, _name(bucket)
    if log.read_sound(PHASE, name, lambda commit: filter(None, [commit["kept"]])):
        return
    extracted = extract.read_summary(log)
    parts = extracted["parts"] if extracted["bucket_rows"][bucket] else ()
    tables = parallel.thread_map(partial(_keys, log, bucket), parts)
    total, counters, path = sum(map(len, tables)), Counters(), None
    require_balance(f"{job.output}: bucket {bucket}", extracted=extracted["bucket_rows"][bucket], read=total)
    if total:
        distinct, columns = _first_of_each(pa.concat_tables(tables)), ["row", "rank"]
        known_by = distinct["id"]
        if job.extraction.answers_column:
            distinct = given_answers.merged(distinct, pa.concat_tables(tables), counters)
            known_by, columns = given_answers.reuse_keys(distinct), [*columns, "id", given_answers.COLUMN]
        sources = pa.array(previous.locate(log, job.previous, bucket, known_by))
        ranked = distinct.select(columns).append_column("source", sources).sort_by("rank")
        kept = ranked.slice(0, job.extraction.sample)
        counters.add("paragraphs", "duplicate", total - len(distinct))
        counters.add("paragraphs", "not_sampled", len(distinct) - len(kept))
        path = log.stage(parquet.to_bytes(kept))
    log.commit(PHASE, name, {"kept": path, **counters.to_json()})


def commits(log: CommitLog) -> list[Commit]:
    return log.require_all(PHASE, map(_name, range(buckets.BUCKETS)))


def _name(bucket: int) -> str:
    return f"{bucket:03}"


def _keys(log: CommitLog, bucket: int, part: dict[str, Any]) -> pa.Table:
    """With their rows numbered among those of all the parts."""
    keys = buckets.read(log.url(part["keys"]), bucket)
    return keys.drop_columns("row").append_column("row", pc.add(keys["row"], part["first"]))


def _first_of_each(keys: pa.Table) -> pa.Table:
    """Of each id, the lowest document and position. Shorter document ids come first, so numbers are in order."""
    keys = keys.append_column("digits", pc.utf8_length(keys["document_id"]))
    keys = keys.sort_by([(column, "ascending") for column in ("id", "digits", "document_id", "position", "row")])
    differs = pc.not_equal(keys["id"].slice(1), keys["id"].slice(0, len(keys) - 1)).to_numpy()
    return keys.filter(pa.array(np.concatenate([[True], differs]).astype(bool)))
