"""The one graph that builds a corpus. Only descriptors cross its shuffles; text and keys travel in files."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from pipelines.options import Execution
from pipelines.steps import attempt
from qgcore.build import previous, promotion
from qgcore.build.activity import Heartbeat, mark_alive
from qgcore.build.buckets import BUCKETS
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, finish, generate, plan, select
from qgcore.build.phases.generate import ShardContent
from qgcore.inputs.splits import Split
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
        shards = (
            inputs
            | "Extract" >> beam.Map(attempt, _extract, job)
            | "Buckets" >> _WhenAllDone(partial(_buckets, keys=extract.split_keys(job, self._splits)), job, pad)
            | "Select" >> beam.Map(attempt, select.select_bucket, job)
            | "Plan" >> _WhenAllDone(_plan, job, pad)
            | "Reuse" >> beam.FlatMap(attempt, _without_models, job)
        )
        if job.generation:
            from pipelines.inference import run_models  # RunInference imports torch, which `extract` does without

            inference = run_models(job.generation, partial(_generate, job.log), self._threads, job.log)
            shards = (
                shards
                | "New" >> beam.Reshuffle()  # keeps the steps before it off the workers that have a GPU
                | "Read" >> beam.FlatMap(attempt, _read, job)
                | "Generate" >> inference.with_resource_hints(**self._hints)
                | "Commit" >> beam.Map(attempt, _commit, job)
            )
        return (
            shards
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
    return _inputs(job, job.splits())


def _inputs(job: Job, splits: Sequence[Split]) -> list[Split | range]:
    return [*splits, *(previous.groups(job.previous) if job.previous else ())]


def _extract(job: Job, part: Split | range) -> None:
    if isinstance(part, Split):
        extract.extract_split(job, part)
    elif job.previous:
        previous.index_group(job.log, job.previous, part, can_write=job.can_write)


def _buckets(job: Job, _: int, keys: dict[str, str]) -> Sequence[int]:
    mark_alive(job.log)
    extract.summarise(job, extract.split_keys(job, job.splits()) if job.downloads else keys)
    return range(BUCKETS)


def _plan(job: Job, _: int) -> list[plan.Shard]:
    mark_alive(job.log)
    plan.commit_plan(job)
    return list(plan.planned_shards(job))


def _without_models(job: Job, shard: plan.Shard) -> list[plan.Shard]:
    """Check a shard that is committed, commit one that needs no model, and pass on any other."""
    if commit.is_done(job.log, shard):
        return []
    if generate.needs_models(job, shard):
        return [shard]
    _commit(job, generate.read_shard(job, shard))
    return []


def _read(job: Job, shard: plan.Shard) -> list[ShardContent]:
    if job.log.read(commit.PHASE, shard.name):  # a retried bundle repeats the shards that it finished
        return []
    return [generate.read_shard(job, shard)]


def _generate(log: CommitLog, maker: Any, content: ShardContent) -> ShardContent:
    return generate.with_scored_candidates(content, maker, Heartbeat(log, commit.PHASE, content.shard.name).advance)


def _commit(job: Job, content: ShardContent) -> str:
    record = commit.commit_shard(job, content)
    for group, counts in record["counts"].items():  # for a runner's console; the manifest counts from the commits
        for reason, count in counts.items():
            Metrics.counter("pivotqa", f"{group}/{reason}").inc(count)
    return content.shard.name


def _finish(job: Job, _: int, describe: finish.Describe) -> None:
    mark_alive(job.log)
    finish.finish(job, describe)
    promotion.promote(job)


def _promote(job: Job, _: int) -> None:
    promotion.promote(job)
