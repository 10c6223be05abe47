"""The time and memory of planning an input as large as English Wikipedia, which is simulated."""

import bz2
import os
import sys
import tempfile
from dataclasses import replace
from typing import Any

from jobs.benchmarks.measuring import measure
from qgcore.build.buckets import BUCKETS
from qgcore.build.claim import claim
from qgcore.build.job import Job, prepare
from qgcore.build.phases import extract, plan, select
from qgcore.build.settings import ExtractSettings, Guards
from qgcore.inputs.splits import split_inputs

STREAMS, STREAM_BYTES, PARAGRAPHS = 250_000, 108_000, 40_000_000


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        measure(__name__, "simulate", folder)
        usage = measure(__name__, "plan", folder)
        log = _job(folder).log
        counts = {"splits": len(extract.read_summary(log)["parts"])}
        counts["shards"] = len(log.require(plan.PHASE, plan.NAME)["shards"])
    figures = {"seconds": round(usage.seconds, 1), "peak_memory_mb": round(usage.peak_mb)}
    return {"streams": STREAMS, "paragraphs": PARAGRAPHS, **counts, **figures}


def _job(folder: str) -> Job:
    job = prepare([f"{folder}/dump.xml.bz2"], f"{folder}/corpus", ExtractSettings(shard_size=2000), None, Guards())
    # The dump is sparse, and reading all of it for its checksum is no part of planning.
    return claim(replace(job, inputs=(replace(job.inputs[0], checksum="simulated"),)), 0, overwrite=False).job


def _simulate(folder: str) -> None:
    """A sparse file of the dump's size, and the commits that extraction and selection would leave."""
    import numpy as np
    import pyarrow as pa

    from qgcore.storage import parquet

    with open(f"{folder}/dump.xml.bz2", "wb") as file:
        file.write(bz2.compress(b"<mediawiki><siteinfo></siteinfo>") + bz2.compress(b"<page></page>"))
    os.truncate(f"{folder}/dump.xml.bz2", STREAMS * STREAM_BYTES)
    job, rng = _job(folder), np.random.default_rng(0)
    log, splits = job.log, split_inputs(job.inputs, None)
    firsts = [PARAGRAPHS * at // len(splits) for at in range(len(splits))]
    parts = [{"first": first, "paragraphs": f"staged/{first}"} for first in firsts]
    log.commit(extract.SUMMARY, extract.SUMMARY, {"parts": parts, "rows": PARAGRAPHS})
    for bucket in range(BUCKETS):
        rows = rng.permutation(np.arange(bucket, PARAGRAPHS, BUCKETS))
        kept = {
            "row": rows,
            "rank": rng.integers(2**63, size=len(rows), dtype=np.uint64),
            "source": -np.ones_like(rows),
        }
        log.commit(select.PHASE, f"{bucket:03}", {"kept": log.stage(parquet.to_bytes(pa.table(kept))), "counts": {}})


def _plan(folder: str) -> None:
    job = _job(folder)
    split_inputs(job.inputs, None)
    plan.commit_plan(job)
    list(plan.planned_shards(job))


if __name__ == "__main__":
    {"simulate": _simulate, "plan": _plan}[sys.argv[1]](sys.argv[2])
