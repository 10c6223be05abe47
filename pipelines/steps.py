"""The graph's steps, as plain functions of a job and an element."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from apache_beam.metrics import Metrics

from qgcore.build import promotion
from qgcore.build.activity import Heartbeat, mark_alive, recording_failure
from qgcore.build.buckets import BUCKETS
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, finish, generate, plan, reuse
from qgcore.build.phases.generate import ShardContent
from qgcore.corpus.manifest import Manifest
from qgcore.inputs.splits import Split
from qgcore.pairs.generation import Generation
from qgcore.paragraph import Paragraph
from qgcore.wiki.dump import mirror

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

DOWNLOADS_AT_ONCE = 2  # Wikimedia limits a client's connections

_TRIAL = Paragraph("Bridge", "The bridge was opened in 1902, and carries the road from Perth to Dundee.", "", 0, "1")


def attempt(element: Any, step: Callable[[Job, Any], Any], job: Job) -> Any:
    """Run a step on an element, and record its failure. Steps are idempotent, so a runner may repeat one."""
    with recording_failure(job.log):
        return step(job, element)


def try_gpu(job: Job, _: int) -> None:
    """Run the models once, so that a wrong driver or a missing model fails the job before the input is read."""
    from qgcore.runtime.devices import require_gpu

    assert job.generation
    mark_alive(job.log)
    require_gpu()
    try_models(job.generation)


def try_models(generation: Generation) -> None:
    """Load a generation's models, and run them on one paragraph."""
    from qgcore.pairs.maker import PairMaker  # it imports torch, which `extract` does without

    PairMaker(generation).candidates([_TRIAL])


def copy_dump(job: Job, lane: int) -> None:
    """Download the files of a dump that fall to one of the parallel lanes."""
    for file, source in list(zip(job.downloads, job.inputs, strict=True))[lane::DOWNLOADS_AT_ONCE]:
        mirror.copy(file, source.url)


def list_copied_inputs(job: Job, _: int) -> list[Split | range]:
    return list_inputs(job, job.splits())


def list_inputs(job: Job, splits: Sequence[Split]) -> list[Split | range]:
    """List the first phase's work: the splits to read, and the groups of reused shards to index."""
    return [*splits, *reuse.groups(job)]


def extract_input(job: Job, work: Split | range) -> None:
    if isinstance(work, Split):
        extract.extract_split(job, work)
    else:
        reuse.index_group(job, work)


def list_buckets(job: Job, _: int, keys: dict[str, str]) -> Sequence[int]:
    """End the first phase, and list the second's work. `keys` is empty for a dump that had yet to be copied."""
    mark_alive(job.log)
    extract.summarise(job, extract.split_keys(job, job.splits()) if job.downloads else keys)
    return range(BUCKETS)


def list_shards(job: Job, _: int) -> list[plan.Shard]:
    mark_alive(job.log)
    plan.commit_plan(job)
    return list(plan.planned_shards(job))


def without_models(job: Job, shard: plan.Shard) -> list[plan.Shard]:
    """Check a shard that is committed, commit one that needs no model, and pass on any other."""
    if commit.is_done(job, shard):
        return []
    if generate.needs_models(job, shard):
        return [shard]
    commit_shard(job, generate.read_shard(job, shard))
    return []


def read_shard(job: Job, shard: plan.Shard) -> list[ShardContent]:
    if job.log.read(commit.PHASE, shard.name):  # a retried bundle repeats the shards that it finished
        return []
    return [generate.read_shard(job, shard)]


def generate_shard(job: Job, maker: "PairMaker", content: ShardContent) -> ShardContent:
    heartbeat = Heartbeat(job.log, commit.PHASE, content.shard.name)
    return generate.with_scored_candidates(content, job, maker, heartbeat.advance)


def commit_shard(job: Job, content: ShardContent) -> str:
    record = commit.commit_shard(job, content)
    for group, counts in record["counts"].items():  # for a runner's console; the manifest counts from the commits
        for reason, count in counts.items():
            Metrics.counter("pivotqa", f"{group}/{reason}").inc(count)
    return content.shard.name


def assemble_corpus(job: Job, _: int) -> Manifest | None:
    mark_alive(job.log)
    return finish.assemble(job)


def promote(job: Job, _: Any) -> None:
    promotion.promote(job)
