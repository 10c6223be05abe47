"""Every step but the models' of a job as large as English Wikipedia, on a store that is as slow as a cloud's."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import simulated_job
from benchmarks.measuring import peak_memory_mb
from benchmarks.simulated_job import Simulation
from benchmarks.slow_store import SlowStore, Traffic
from pipelines import steps
from qgcore.build import previous
from qgcore.build.buckets import BUCKETS
from qgcore.build.claim import claim
from qgcore.build.job import Job
from qgcore.build.phases import extract, plan, select
from qgcore.inputs.splits import Split
from qgcore.progress import log
from qgcore.report.corpus import describe

STREAMS, REQUEST_SECONDS = 250_000, 0.03
ENGLISH_WIKIPEDIA = Simulation(paragraphs=40_000_000, shard_size=2000)

_METHOD = (
    "Where a phase has many steps of one size, which run side by side, one is timed and the others' files are "
    "simulated. A step's time is its CPU time plus its waiting, though the two overlap. Copying the dump is left out"
)


def run(*, simulation: Simulation = ENGLISH_WIKIPEDIA, request_seconds: float = REQUEST_SECONDS) -> dict[str, Any]:
    figures: dict[str, dict[str, Any]] = {}

    def timed(name: str, work: Callable[..., Any], *arguments: Any, one_of: int = 1) -> Any:
        log.info("timing: %s", name)
        result, usage = _apart(_measured, request_seconds, work, *arguments)
        figures[name] = {"one_of": one_of, **usage}
        return result

    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        SlowStore.root = Path(folder)
        _apart(simulation.write_dump)
        _apart(simulation.write_previous)
        job, splits, groups = timed("launch", _launch, simulation)
        timed("extract", steps.extract_input, job, splits[0], one_of=len(splits))
        timed("index_previous", steps.extract_input, job, groups[0], one_of=len(groups))
        _apart(simulation.extract_the_rest, job, splits)
        timed("summarise", steps.list_buckets, job, 0, extract.split_keys(job, splits))
        timed("select", select.select_bucket, job, 0, one_of=BUCKETS)
        _apart(simulated_job.select_the_rest, job)
        shards = timed("plan", steps.list_shards, job, 0)
        new, reused = ([shard for shard in shards if bool(shard.sources) == kind] for kind in (False, True))
        timed("reused_shard", steps.without_models, job, reused[0], one_of=len(reused))
        timed("new_shard", _new_shard, job, new[0], one_of=len(new))
        _apart(simulated_job.commit_the_rest, job, splits)
        timed("launch_to_resume", _launch, simulation)
        timed("finish", partial(steps.finish_corpus, describe=describe), job, 0)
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
    assert job.previous
    splits, groups = job.splits(), previous.groups(job.previous)
    return claim(job, len(splits), overwrite=False, read_shards=False).job, splits, groups


def _new_shard(job: Job, shard: plan.Shard) -> None:
    (content,) = steps.read_shard(job, *steps.without_models(job, shard))
    steps.commit_shard(job, simulated_job.with_candidates(content))


def _measured(request_seconds: float, work: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    SlowStore.traffic, started = Traffic(request_seconds), time.process_time()
    result = work(*arguments)
    cpu, waiting = time.process_time() - started, SlowStore.traffic.waiting_seconds
    times = {"cpu_seconds": round(cpu, 1), "waiting_seconds": round(waiting, 1), "seconds": round(cpu + waiting, 1)}
    return result, {"requests": SlowStore.traffic.requests, **times, "peak_memory_mb": peak_memory_mb()}


def _apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a fork, which has a worker's imports, and memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()
