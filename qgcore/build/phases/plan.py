"""Phase 3. Pack the selected paragraphs into shards, in input order, and commit the plan.

The plan holds each shard's range of the extracted rows, and two bitmaps of those rows: the new paragraphs, and those
whose pairs are reused. The latter get shards of their own, which need no writer.

A row's *source* is the number of the reused shard that has its pairs, as `phases.reuse` counts them, or else NEW.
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
from qgcore.build.phases.reuse import NEW
from qgcore.build.previous import shards_of
from qgcore.counters import Counters
from qgcore.errors import PivotQAError, require_balance
from qgcore.pairs.writers.server import ServerSpec
from qgcore.storage import parquet

PHASE = "plan"
NAME = "plan"

_EXTRACT_SHARD_SIZE = 10_000
_MIN_SHARDS = 16  # so that by default a small corpus still has enough shards to share among workers
_MIN_SHARD_SIZE = 8
_MAX_SHARD_SIZE = 2000
_LEFT_OUT = NEW - 1  # the source of a row that was not selected
_ROWS_AT_ONCE = 1 << 20


class Part(NamedTuple):
    """A staged file of paragraphs, and the number of its first row among all the extracted rows."""

    path: str
    first: int


@dataclass(frozen=True)
class Shard:
    """A unit of work: the extracted rows in [start, stop) that `bitmap` marks, which lie in `parts`."""

    name: str
    start: int
    stop: int
    rows: int
    parts: tuple[Part, ...]
    bitmap: str
    sources: tuple[int, ...]  # the reused shards that hold its pairs; none if it is new


def commit_plan(job: Job) -> None:
    """Make the plan unless it is there, and stop the job if it has too many new paragraphs."""
    plan = job.log.read_intact(PHASE, NAME, lambda commit: commit["bitmaps"].values())
    plan = plan or job.log.commit(PHASE, NAME, _make_plan(job))
    new = sum(shard["rows"] for shard in plan["shards"] if not shard["sources"])
    limit = job.checks.max_new_paragraphs
    if limit is not None and new > limit:
        raise PivotQAError(f"{job.output}: {new:,} paragraphs are new, over max_new_paragraphs; raise it to go on")


def planned_shards(job: Job) -> Iterator[Shard]:
    """Describe each shard of the committed plan."""
    parts = [Part(part["paragraphs"], part["first"]) for part in extract.read_summary(job.log)["parts"]]
    first_rows = [part.first for part in parts]
    plan = job.log.require(PHASE, NAME)
    for index, shard in enumerate(plan["shards"]):
        yield Shard(
            name=_shard_name(index),
            start=shard["start"],
            stop=shard["stop"],
            rows=shard["rows"],
            parts=tuple(parts[bisect_right(first_rows, shard["start"]) - 1 : bisect_left(first_rows, shard["stop"])]),
            bitmap=plan["bitmaps"]["reused" if shard["sources"] else "new"],
            sources=tuple(shard["sources"]),
        )


def rows_by_shard(plan: Commit) -> dict[str, int]:
    """Give the number of paragraphs in each planned shard, by its name."""
    return {_shard_name(index): shard["rows"] for index, shard in enumerate(plan["shards"])}


def _shard_name(index: int) -> str:
    return f"shard-{index:06}"


def _make_plan(job: Job) -> Commit:
    """Cut the selected rows into shards, check that no row is lost, and stage the bitmaps."""
    extracted = extract.read_summary(job.log)["rows"]
    selected = select.commits(job.log)
    sources, not_sampled = _row_sources(job, extracted, selected)
    masks = {"new": sources == NEW, "reused": sources > NEW}
    sizes = _shard_sizes(job, new=int(masks["new"].sum()), reused=int(masks["reused"].sum()))
    shards = [
        {
            "start": int(rows[0]),
            "stop": int(rows[-1]) + 1,
            "rows": len(rows),
            "sources": np.unique(sources[rows]).tolist() if kind == "reused" else [],
        }
        for kind, mask in masks.items()
        for rows in _batches_of_rows(mask, sizes[kind])
    ]
    left_out = not_sampled + sum(sum(commit["counts"].get("paragraphs", {}).values()) for commit in selected)
    accounted_for = left_out + sum(shard["rows"] for shard in shards)
    require_balance(f"{job.output}: the plan", extracted=extracted, accounted_for=accounted_for)

    counters = Counters()
    counters.add("paragraphs", "not_sampled", not_sampled)
    if job.previous:
        first_source = len(shards_of(job.salvaged)) if job.salvaged else 0
        counters.add("reuse", "dropped", job.previous.paragraphs - int((sources >= first_source).sum()))
    bitmaps = {kind: job.log.stage(np.packbits(mask).tobytes()) for kind, mask in masks.items()}
    return {"shard_size": sizes["new"], "shards": shards, "bitmaps": bitmaps, **counters.to_json()}


def _row_sources(job: Job, extracted: int, selected: list[Commit]) -> tuple[np.ndarray, int]:
    """Merge the buckets' samples. Return each extracted row's source, and how many rows the merging left out."""
    sources = np.full(extracted, _LEFT_OUT, np.int32)
    sample_rows = np.empty(0, np.int64)
    sample_ranks = np.empty(0, np.uint64)
    not_sampled = 0
    for commit in selected:
        if commit["kept"] is None:
            continue
        kept = parquet.read_table(job.log.url(commit["kept"]))
        sources[kept["row"].to_numpy()] = kept["source"].to_numpy()
        if job.extraction.sample is not None:
            rows = np.append(sample_rows, kept["row"].to_numpy())
            ranks = np.append(sample_ranks, kept["rank"].to_numpy())
            lowest, others = np.split(np.argsort(ranks, kind="stable"), [job.extraction.sample])
            sources[rows[others]] = _LEFT_OUT
            not_sampled += len(others)
            sample_rows = rows[lowest]
            sample_ranks = ranks[lowest]
    return sources, not_sampled


def _shard_sizes(job: Job, *, new: int, reused: int) -> dict[str, int]:
    """Choose the number of paragraphs in a shard of new ones, and in a shard of reused ones."""

    min_size = _MIN_SHARD_SIZE
    if job.generation and isinstance(job.generation.writer, ServerSpec):
        min_size = max(min_size, job.generation.writer.server.concurrency)  # a worker asks about one shard at a time

    def shared_among_workers(paragraphs: int) -> int:
        return min(max(math.ceil(paragraphs / _MIN_SHARDS), min_size), _MAX_SHARD_SIZE)

    if job.extraction.shard_size:
        return dict.fromkeys(("new", "reused"), job.extraction.shard_size)
    # Pairs that are only copied take no time, but those that are scored anew are work to share too.
    is_rescored = any(corpus.scorers_to_run for corpus in job.reused)
    return {
        "new": shared_among_workers(new) if job.generation else _EXTRACT_SHARD_SIZE,
        "reused": shared_among_workers(reused) if is_rescored else _MAX_SHARD_SIZE,
    }


def _batches_of_rows(mask: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield the numbers of the marked rows, `size` at a time."""
    rows = np.empty(0, np.int64)
    for first in range(0, len(mask), _ROWS_AT_ONCE):
        rows = np.append(rows, np.flatnonzero(mask[first : first + _ROWS_AT_ONCE]) + first)
        while len(rows) >= size:
            yield rows[:size]
            rows = rows[size:]
    if len(rows):
        yield rows
