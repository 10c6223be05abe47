"""The one graph that builds a corpus. Only descriptors cross its shuffles; text and keys travel in files."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from pipelines.options import Execution
from pipelines.steps import attempt
from qgcore.build import previous, promotion
from qgcore.build.buckets import BUCKETS
from qgcore.build.job import Job
from qgcore.build.phases import extraction, finish, planning, selection, shards
from qgcore.build.phases.shards import ShardTables
from qgcore.inputs.splits import Split, split_inputs
from qgcore.wiki.dump import mirror

_DOWNLOADS_AT_ONCE = 2  # Wikimedia limits a client's connections
_PARTITIONS = 64


class BuildCorpus(beam.PTransform):
    """Extract, select, plan, generate and finish. Every step skips what is committed, so a rerun resumes."""

    def __init__(self, job: Job, splits: Sequence[Split], execution: Execution, describe: finish.Describe) -> None:
        super().__init__()
        self._job, self._splits, self._describe = job, splits, describe
        self._threads, self._hints, self._pad = execution.threads, execution.inference_hints, execution.needs_padding

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job, pad = self._job, self._pad
        if job.downloads:
            copied = begin | "Lanes" >> beam.Create(range(_DOWNLOADS_AT_ONCE)) | "Copy" >> beam.Map(attempt, _copy, job)
            inputs = copied | "Inputs" >> _WhenAllDone(_copied_inputs, job, pad)
        else:
            inputs = begin | "Inputs" >> beam.Create(_inputs(job, self._splits))
        planned = (
            inputs
            | "Extract" >> beam.Map(attempt, _extract, job)
            | "Buckets" >> _WhenAllDone(_buckets, job, pad)
            | "Select" >> beam.Map(attempt, selection.select_bucket, job)
            | "Plan" >> _WhenAllDone(_open_shards, job, pad)
            | "Reuse" >> beam.FlatMap(attempt, _reuse, job)
        )
        # The shuffle keeps the steps before it off the workers that have a GPU.
        rows = (planned | "New" >> beam.Reshuffle() if job.previous else planned) | "Read" >> beam.FlatMap(
            attempt, _read, job
        )
        if job.generation:
            from pipelines.inference import generate_pairs  # RunInference imports torch, which `extract` does without

            inference = generate_pairs(job.generation, job.store, self._threads)
            rows |= "Generate" >> inference.with_resource_hints(**self._hints)
        return (
            rows
            | "Commit" >> beam.Map(attempt, _commit, job)
            | "Committed" >> beam.combiners.Count.Globally()
            | "Finish" >> beam.Map(attempt, _finish, job, self._describe)
        )


class CheckCorpus(beam.PTransform):
    """For a corpus that is already finished."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return begin | beam.Create([0]) | "Check" >> beam.Map(attempt, _promote, self._job)


class _WhenAllDone(beam.PTransform):
    """Wait for the whole input, then spread the next phase's descriptors. A global count fires on no input too."""

    def __init__(self, descriptors: Callable[[Job, int], Iterable[Any]], job: Job, pad: bool) -> None:
        super().__init__()
        self._descriptors, self._job, self._pad = descriptors, job, pad

    def expand(self, done: beam.PCollection) -> beam.PCollection:
        listed = done | beam.combiners.Count.Globally() | "List" >> beam.FlatMap(attempt, self._descriptors, self._job)
        if self._pad:
            empty = done.pipeline | beam.Create(range(_PARTITIONS), reshuffle=False) | beam.Filter(lambda _: False)
            listed = (listed, empty) | beam.Flatten()
        return listed | beam.Reshuffle()


def _copy(job: Job, lane: int) -> None:
    for file, source in list(zip(job.downloads, job.inputs, strict=True))[lane::_DOWNLOADS_AT_ONCE]:
        mirror.copy(file, source.url)


def _copied_inputs(job: Job, _: int) -> list[Split | range]:
    return _inputs(job, split_inputs(job.inputs, job.extraction.text_column))


def _inputs(job: Job, splits: Sequence[Split]) -> list[Split | range]:
    return [*splits, *(previous.groups(job.previous) if job.previous else ())]


def _extract(job: Job, part: Split | range) -> None:
    if isinstance(part, Split):
        extraction.extract_split(job, part)
    elif job.previous:
        previous.index_group(job.store, job.previous, part)


def _buckets(job: Job, _: int) -> Sequence[int]:
    extraction.refuse_damage(job)
    return range(BUCKETS)


def _open_shards(job: Job, _: int) -> list[planning.Shard]:
    planning.commit_plan(job)
    done = set(job.store.names(shards.PHASE))
    return [shard for shard in planning.planned_shards(job) if shard.name not in done]


def _reuse(job: Job, shard: planning.Shard) -> list[planning.Shard]:
    """Commit a shard whose pairs the previous corpus has, and pass on any other."""
    if not shard.sources:
        return [shard]
    for tables in _read(job, shard):
        _commit(job, shards.with_previous_pairs(job, shard, tables))
    return []


def _read(job: Job, shard: planning.Shard) -> list[ShardTables]:
    if job.store.committed(shards.PHASE, shard.name):  # a retried bundle repeats the shards that it finished
        return []
    return [ShardTables(shard.name, {"paragraphs": shards.read_shard(job.store, shard)})]


def _commit(job: Job, shard: ShardTables) -> str:
    commit = shards.commit_shard(job.store, shard)
    for group, counts in commit["counts"].items():  # for a runner's console; the manifest counts from the commits
        for reason, count in counts.items():
            Metrics.counter("pivotqa", f"{group}/{reason}").inc(count)
    return shard.name


def _finish(job: Job, _: int, describe: finish.Describe) -> None:
    finish.finish(job, describe)
    promotion.promote(job)


def _promote(job: Job, _: int) -> None:
    promotion.promote(job)
