"""Phase 3. Pack the selected paragraphs into shards, in input order, and commit the plan.

The plan holds each shard's range of the extracted rows, and two bitmaps of them: the new paragraphs, and those whose
pairs a previous corpus has. The latter get shards of their own, which need no writer.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qgcore.build.commit_log import Commit
from qgcore.build.job import Job
from qgcore.build.phases import extract, select
from qgcore.build.previous import NEW
from qgcore.counters import Counters
from qgcore.errors import PivotQAError, require_balance
from qgcore.storage import parquet

PHASE, NAME = "plan", "plan"

_EXTRACT_SHARD = 10_000
# By default a small corpus still makes enough shards to share among workers.
_FEWEST_SHARDS, _SMALLEST_SHARD, _LARGEST_SHARD = 16, 8, 2000
_LEFT_OUT = NEW - 1
_ROWS_AT_ONCE = 1 << 20


class Part(NamedTuple):
    path: str
    first: int


@dataclass(frozen=True)
class Shard:
    """The rows in [start, stop) that `bitmap` marks, which lie in `parts`."""

    name: str
    start: int
    stop: int
    rows: int
    parts: tuple[Part, ...]
    bitmap: str
    sources: tuple[int, ...]  # the previous corpus's shards that hold its pairs; none if it is new


def commit_plan(job: Job) -> None:
    plan = job.log.read_sound(PHASE, NAME, lambda commit: commit["bitmaps"].values())
    plan = plan or job.log.commit(PHASE, NAME, _plan(job))
    new, most = sum(shard["rows"] for shard in plan["shards"] if not shard["sources"]), job.checks.max_new_paragraphs
    if most is not None and new > most:
        raise PivotQAError(f"{job.output}: {new:,} paragraphs are new, over max_new_paragraphs; raise it to go on")


def planned_shards(job: Job) -> Iterator[Shard]:
    parts, plan = extract.read_summary(job.log)["parts"], job.log.require(PHASE, NAME)
    firsts = [part["first"] for part in parts]
    for index, shard in enumerate(plan["shards"]):
        own = parts[bisect_right(firsts, shard["start"]) - 1 : bisect_left(firsts, shard["stop"])]
        places = tuple(Part(part["paragraphs"], part["first"]) for part in own)
        bitmap = plan["bitmaps"]["reused" if shard["sources"] else "new"]
        span = shard["start"], shard["stop"], shard["rows"]
        yield Shard(_shard_name(index), *span, places, bitmap, tuple(shard["sources"]))


def rows_by_shard(plan: Commit) -> dict[str, int]:
    return {_shard_name(index): shard["rows"] for index, shard in enumerate(plan["shards"])}


def _shard_name(index: int) -> str:
    return f"shard-{index:06}"


def _plan(job: Job) -> Commit:
    extracted, selected = extract.read_summary(job.log)["rows"], select.commits(job.log)
    sources, counters = _sources(job, extracted, selected)
    marks = {"new": sources == NEW, "reused": sources > NEW}
    size = job.extraction.shard_size or _default_size(int(marks["new"].sum()), generating=job.generation is not None)
    # Reused pairs that are only copied take no time, but those that are scored anew are work to share too.
    is_rescored = job.previous and job.previous.scorers_to_run
    reused_size = _default_size(int(marks["reused"].sum()), generating=True) if is_rescored else _LARGEST_SHARD
    shards = [
        {
            "start": int(rows[0]),
            "stop": int(rows[-1]) + 1,
            "rows": len(rows),
            "sources": np.unique(sources[rows]).tolist() if kind == "reused" else [],
        }
        for kind, own_size in (("new", size), ("reused", job.extraction.shard_size or reused_size))
        for rows in _packed(marks[kind], own_size)
    ]
    left_out = sum(sum(commit["counts"].get("paragraphs", {}).values()) for commit in [*selected, counters.to_json()])
    accounted_for = left_out + sum(shard["rows"] for shard in shards)
    require_balance(f"{job.output}: the plan", extracted=extracted, accounted_for=accounted_for)
    bitmaps = {kind: job.log.stage(np.packbits(marked).tobytes()) for kind, marked in marks.items()}
    return {"shard_size": size, "shards": shards, "bitmaps": bitmaps, **counters.to_json()}


def _packed(marked: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The marked rows, `size` at a time."""
    rows = np.empty(0, np.int64)
    for first in range(0, len(marked), _ROWS_AT_ONCE):
        rows = np.append(rows, np.flatnonzero(marked[first : first + _ROWS_AT_ONCE]) + first)
        while len(rows) >= size:
            yield rows[:size]
            rows = rows[size:]
    if len(rows):
        yield rows


def _sources(job: Job, extracted: int, selected: list[Commit]) -> tuple[np.ndarray, Counters]:
    """For each extracted row: the previous shard that has it, NEW, or _LEFT_OUT."""
    sample, counters = job.extraction.sample, Counters()
    sources = np.full(extracted, _LEFT_OUT, np.int32)
    rows, ranks = np.empty(0, np.int64), np.empty(0, np.uint64)
    for commit in selected:
        if commit["kept"] is None:
            continue
        kept = parquet.read_table(job.log.url(commit["kept"]))
        sources[kept["row"].to_numpy()] = kept["source"].to_numpy()
        if sample is not None:
            rows, ranks = np.append(rows, kept["row"].to_numpy()), np.append(ranks, kept["rank"].to_numpy())
            lowest, others = np.split(np.argsort(ranks, kind="stable"), [sample])
            counters.add("paragraphs", "not_sampled", len(others))
            sources[rows[others]] = _LEFT_OUT
            rows, ranks = rows[lowest], ranks[lowest]
    return sources, counters


def _default_size(paragraphs: int, *, generating: bool) -> int:
    if not generating:
        return _EXTRACT_SHARD
    return min(max(math.ceil(paragraphs / _FEWEST_SHARDS), _SMALLEST_SHARD), _LARGEST_SHARD)
