"""Every step but the models' of a job as large as English Wikipedia, on a store that is as slow as a cloud's."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import simulated_job
from benchmarks.measuring import peak_memory_mb
from benchmarks.simulated_job import Simulation
from benchmarks.slow_store import SlowStore, Traffic
from pipelines import steps
from qgcore.build.buckets import BUCKETS
from qgcore.build.claim import claim
from qgcore.build.job import Job
from qgcore.build.phases import extract, finish, plan, reuse, select
from qgcore.inputs.splits import Split
from qgcore.progress import log

STREAMS = 250_000
REQUEST_SECONDS = 0.03
ENGLISH_WIKIPEDIA = Simulation(paragraphs=40_000_000, shard_size=2000)

_METHOD = (
    "Where a phase has many steps of one size, which run side by side, one is timed and the others' files are "
    "simulated. A step's time is its CPU time plus its waiting, though the two overlap. Copying the dump is left out"
)


def run(*, simulation: Simulation = ENGLISH_WIKIPEDIA, request_seconds: float = REQUEST_SECONDS) -> dict[str, Any]:
    """Time one step of each phase, and each kind of launch."""
    figures: dict[str, dict[str, Any]] = {}

    def timed(name: str, work: Callable[..., Any], *arguments: Any, one_of: int = 1) -> Any:
        log.info("timing: %s", name)
        result, usage = _in_fork(_measured, request_seconds, work, *arguments)
        figures[name] = {"one_of": one_of, **usage}
        return result

    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        SlowStore.root = Path(folder)
        _in_fork(simulation.write_dump)
        _in_fork(simulation.write_previous)
        job, splits, groups = timed("launch", _launch, simulation)
        timed("extract", steps.extract_input, job, splits[0], one_of=len(splits))
        timed("index_previous", steps.extract_input, job, groups[0], one_of=len(groups))
        _in_fork(simulation.simulate_extraction, job, splits)
        timed("summarise", steps.list_buckets, job, 0, extract.split_keys(job, splits))
        timed("select", select.select_bucket, job, 0, one_of=BUCKETS)
        _in_fork(simulated_job.simulate_selection, job)
        shards = timed("plan", steps.list_shards, job, 0)
        new = [shard for shard in shards if not shard.sources]
        reused = [shard for shard in shards if shard.sources]
        timed("reused_shard", steps.without_models, job, reused[0], one_of=len(reused))
        timed("new_shard", _new_shard, job, new[0], one_of=len(new))
        _in_fork(simulated_job.simulate_shards, job, splits)
        timed("launch_to_resume", _launch, simulation)
        timed("finish", _finish, job)
        timed("launch_when_finished", _launch, simulation)
    return {
        "streams": STREAMS * simulation.paragraphs // ENGLISH_WIKIPEDIA.paragraphs,
        "paragraphs": simulation.paragraphs,
        "splits": len(splits),
        "shards": len(shards),
        "request_seconds": request_seconds,
        "method": _METHOD,
        "steps": figures,
        "seconds": max(step["seconds"] for step in figures.values()),  # of the slowest
        "peak_memory_mb": max(step["peak_memory_mb"] for step in figures.values()),
    }


def _launch(simulation: Simulation) -> tuple[Job, list[Split], list[range]]:
    job = simulation.job()
    splits = job.splits()
    job = claim(job, len(splits), overwrite=False, read_shards=False).job
    return job, splits, reuse.groups(job)


def _finish(job: Job) -> None:
    manifest = steps.assemble_corpus(job, 0)
    finish.write_manifest(job, finish.write_report(job, manifest))
    steps.promote(job, None)


def _new_shard(job: Job, shard: plan.Shard) -> None:
    (content,) = steps.read_shard(job, *steps.without_models(job, shard))
    steps.commit_shard(job, simulated_job.with_candidates(content))


def _measured(request_seconds: float, work: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    SlowStore.traffic = Traffic(request_seconds)
    started = time.process_time()
    result = work(*arguments)
    cpu = time.process_time() - started
    waiting = SlowStore.traffic.waiting_seconds
    times = {"cpu_seconds": round(cpu, 1), "waiting_seconds": round(waiting, 1), "seconds": round(cpu + waiting, 1)}
    return result, {"requests": SlowStore.traffic.requests, **times, "peak_memory_mb": peak_memory_mb()}


def _in_fork(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a fork, which has a worker's imports and its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()
