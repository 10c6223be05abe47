"""The one graph that builds a corpus. Only descriptors cross its shuffles; text and keys travel in files."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from qgcore.corpus import extraction, manifest, planning, selection, shards
from qgcore.corpus.job import Job
from qgcore.corpus.shards import ShardTables
from qgcore.corpus.sources import Split
from qgcore.tally import Tally


class BuildCorpus(beam.PTransform):
    """Extract, select, plan, generate and finish. Every step skips what is committed, so a rerun resumes."""

    def __init__(self, job: Job, splits: Sequence[Split], threads: int | None = None) -> None:
        super().__init__()
        self._job, self._splits, self._threads = job, splits, threads

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        rows = (
            begin
            | "Splits" >> beam.Create(self._splits)
            | "Extract" >> beam.Map(_step, extraction.extract_split, job)
            | "Buckets" >> _WhenAllDone(_buckets, job)
            | "Select" >> beam.Map(_step, selection.select_bucket, job)
            | "Plan" >> _WhenAllDone(_open_shards, job)
            | "Read" >> beam.FlatMap(_read, job)
        )
        if job.generation:
            from pipelines.inference import generate_pairs  # RunInference imports torch, which `extract` does without

            rows |= "Generate" >> generate_pairs(job.generation, job.store, self._threads)
        return (
            rows
            | "Commit" >> beam.Map(_commit, job)
            | "Committed" >> beam.combiners.Count.Globally()
            | "Finish" >> beam.Map(_step, _finish, job)
        )


class _WhenAllDone(beam.PTransform):
    """Wait for the whole input, then spread the next phase's descriptors. A global count fires on no input too."""

    def __init__(self, descriptors: Callable[[Job, int], Sequence[Any]], job: Job) -> None:
        super().__init__()
        self._descriptors, self._job = descriptors, job

    def expand(self, done: beam.PCollection) -> beam.PCollection:
        listed = done | beam.combiners.Count.Globally() | "List" >> beam.FlatMap(_step, self._descriptors, self._job)
        return listed | beam.Reshuffle()


def _step(element: Any, work: Callable[[Job, Any], Any], job: Job) -> Any:
    with job.store.recording_failure():
        return work(job, element)


def _buckets(job: Job, _: int) -> Sequence[int]:
    extraction.refuse_damage(job)
    return range(extraction.BUCKETS)


def _open_shards(job: Job, _: int) -> list[planning.Shard]:
    done = set(job.store.names(shards.PHASE))
    return [shard for shard in planning.plan_shards(job) if shard.name not in done]


def _read(shard: planning.Shard, job: Job) -> Iterator[ShardTables]:
    if not job.store.committed(shards.PHASE, shard.name):  # a retried bundle repeats the shards that it finished
        yield ShardTables(shard.name, {"paragraphs": shards.read_shard(job.store, shard)}, Tally())


def _commit(shard: ShardTables, job: Job) -> str:
    commit = shards.commit_shard(job.store, shard)
    for group, counts in commit["counts"].items():  # for a runner's console; the manifest counts from the commits
        for reason, count in counts.items():
            Metrics.counter("pivotqa", f"{group}/{reason}").inc(count)
    return shard.name


def _finish(job: Job, _: int) -> None:
    manifest.finish(job)
