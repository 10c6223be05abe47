"""Phase 3. Pack the selected paragraphs into shards, in input order, and commit the plan.

The plan holds one bit for each extracted row, set if it is selected, and each shard's range of rows.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qgcore import parquet
from qgcore.corpus import selection
from qgcore.corpus.extraction import staged_parts
from qgcore.corpus.job import Job
from qgcore.corpus.store import Commit
from qgcore.tally import Tally

PHASE, NAME = "plan", "plan"

_EXTRACT_SHARD = 10_000
# By default a small corpus still makes enough shards to share among workers.
_FEWEST_SHARDS, _SMALLEST_SHARD, _LARGEST_SHARD = 16, 8, 2000


class Part(NamedTuple):
    path: str
    first: int


@dataclass(frozen=True)
class Shard:
    """The selected rows in [start, stop), which lie in `parts`."""

    name: str
    start: int
    stop: int
    parts: tuple[Part, ...]
    bitmap: str


def plan_shards(job: Job) -> list[Shard]:
    store = job.store
    parts = staged_parts(store)
    plan = store.committed(PHASE, NAME) or store.commit(PHASE, NAME, _plan(job, sum(part["rows"] for part in parts)))
    firsts = [part["first"] for part in parts]
    shards = []
    for index, (start, stop, _) in enumerate(plan["shards"]):
        own = parts[bisect_right(firsts, start) - 1 : bisect_left(firsts, stop)]
        places = tuple(Part(part["paragraphs"], part["first"]) for part in own)
        shards.append(Shard(shard_name(index), start, stop, places, plan["bitmap"]))
    return shards


def shard_name(index: int) -> str:
    return f"shard-{index:06}"


def _plan(job: Job, extracted: int) -> Commit:
    selected, tally = _selected(job, extracted)
    rows = np.flatnonzero(selected)
    size = job.extraction.shard_size or _default_size(len(rows), generating=job.generation is not None)
    groups = (rows[at : at + size] for at in range(0, len(rows), size))
    return {
        "shard_size": size,
        "shards": [[int(group[0]), int(group[-1]) + 1, len(group)] for group in groups],
        "bitmap": job.store.stage(np.packbits(selected).tobytes()),
        **tally.to_json(),
    }


def _selected(job: Job, extracted: int) -> tuple[np.ndarray, Tally]:
    store, sample, tally = job.store, job.extraction.sample, Tally()
    selected = np.zeros(extracted, bool)
    rows, ranks = np.empty(0, np.int64), np.empty(0, np.uint64)
    for commit in store.commits(selection.PHASE):
        if commit["kept"] is None:
            continue
        kept = parquet.read_table(store.url(commit["kept"]))
        if sample is None:
            selected[kept["row"].to_numpy()] = True
            continue
        rows, ranks = np.append(rows, kept["row"].to_numpy()), np.append(ranks, kept["rank"].to_numpy())
        lowest = np.argsort(ranks, kind="stable")[:sample]
        tally.add("paragraphs", "not_sampled", len(rows) - len(lowest))
        rows, ranks = rows[lowest], ranks[lowest]
    selected[rows] = True
    return selected, tally


def _default_size(paragraphs: int, *, generating: bool) -> int:
    if not generating:
        return _EXTRACT_SHARD
    return min(max(math.ceil(paragraphs / _FEWEST_SHARDS), _SMALLEST_SHARD), _LARGEST_SHARD)
