"""The one graph that builds a corpus. Only descriptors cross its shuffles; text and keys travel in files."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam

from pipelines import steps
from pipelines.options import Execution
from pipelines.steps import attempt
from qgcore.build.job import Job
from qgcore.build.phases import extract, finish, select
from qgcore.inputs.splits import Split

_PADDING_PARTITIONS = 64


class BuildCorpus(beam.PTransform):
    """Extract, select, plan, generate and finish. Every step skips what is committed, so a rerun resumes."""

    def __init__(self, job: Job, splits: Sequence[Split], execution: Execution) -> None:
        super().__init__()
        self._job = job
        self._splits = splits
        self._threads = execution.threads
        self._hints = execution.inference_hints
        self._needs_padding = execution.needs_padding

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        list_buckets = partial(steps.list_buckets, keys=extract.split_keys(job, self._splits))
        shards = (
            self._list_inputs(begin)
            | "Extract" >> beam.Map(attempt, steps.extract_input, job)
            | "Buckets" >> self._when_all_done(list_buckets)
            | "Select" >> beam.Map(attempt, select.select_bucket, job)
            | "Plan" >> self._when_all_done(steps.list_shards)
            | "Reuse" >> beam.FlatMap(attempt, steps.without_models, job)
        )
        return (
            (self._generate(shards) if job.runs_models else shards)
            | "Committed" >> beam.combiners.Count.Globally()
            | "Assemble" >> beam.Map(attempt, steps.assemble_corpus, job)
            | "Report" >> beam.Map(attempt, finish.write_report, job)
            | "Manifest" >> beam.Map(attempt, finish.write_manifest, job)
            | "Promote" >> beam.Map(attempt, steps.promote, job)
        )

    def _list_inputs(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        """List the first phase's work. Before it, a job that asks for a GPU tries one, and a dump is copied."""
        job = self._job
        first_work = range(steps.DOWNLOADS_AT_ONCE) if job.downloads else steps.list_inputs(job, self._splits)
        if "accelerator" in self._hints:
            listed = (
                begin
                | "Once" >> beam.Create([0])
                | "TryGPU" >> beam.Map(attempt, steps.try_gpu, job).with_resource_hints(**self._hints)
                | "Start" >> self._when_all_done(lambda *_: first_work)
            )
        else:
            listed = begin | "Start" >> beam.Create(first_work)
        if not job.downloads:
            return listed
        copied = listed | "Copy" >> beam.Map(attempt, steps.copy_dump, job)
        return copied | "Inputs" >> self._when_all_done(steps.list_copied_inputs)

    def _generate(self, shards: beam.PCollection) -> beam.PCollection:
        from pipelines.inference import run_models  # RunInference imports torch, which `extract` does without

        job = self._job
        assert job.generation
        inference = run_models(job.generation, partial(steps.generate_shard, job), self._threads, job.log)
        return (
            shards
            | "New" >> beam.Reshuffle()  # keeps the steps before it off the workers that have a GPU
            # With the same hints, these three run in one process, and a shard's text stays there.
            | "Read" >> beam.FlatMap(attempt, steps.read_shard, job).with_resource_hints(**self._hints)
            | "Generate" >> inference.with_resource_hints(**self._hints)
            | "Commit" >> beam.Map(attempt, steps.commit_shard, job).with_resource_hints(**self._hints)
        )

    def _when_all_done(self, list_next: Callable[[Job, int], Iterable[Any]]) -> beam.PTransform:
        return _WhenAllDone(list_next, self._job, self._needs_padding)


class CheckCorpus(beam.PTransform):
    """The graph for a corpus that is already finished, which only runs its checks and moves its pointer."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return begin | beam.Create([0]) | "Check" >> beam.Map(attempt, steps.promote, self._job)


class _WhenAllDone(beam.PTransform):
    """Wait for the whole input, then spread the next phase's descriptors. A global count fires on no input too."""

    def __init__(self, list_next: Callable[[Job, int], Iterable[Any]], job: Job, needs_padding: bool) -> None:
        super().__init__()
        self._list_next = list_next
        self._job = job
        self._needs_padding = needs_padding

    def expand(self, done: beam.PCollection) -> beam.PCollection:
        listed = done | beam.combiners.Count.Globally() | "List" >> beam.FlatMap(attempt, self._list_next, self._job)
        if self._needs_padding:
            partitions = done.pipeline | beam.Create(range(_PADDING_PARTITIONS), reshuffle=False)
            listed = (listed, partitions | beam.Filter(lambda _: False)) | beam.Flatten()
        return listed | beam.Reshuffle()
