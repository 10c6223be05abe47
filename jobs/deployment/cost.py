"""What a config's corpus would take, in hours and in money, on the machines that will build it."""

from dataclasses import replace
from typing import Any

from jobs.run.config import RunConfig
from jobs.run.schedule import job_of
from qgcore.build.claim import holds_corpus_of
from qgcore.build.estimate import estimate
from qgcore.progress import log
from qgcore.runtime.devices import choose
from qgcore.runtime.threads import usable_cores


def estimate_run(config: RunConfig, price_per_hour: float | None, *, overwrite: bool = False) -> dict[str, Any]:
    """Estimate a config's corpus at one machine's price. Without a [dataflow] table, the one machine is this one."""
    cloud = config.dataflow
    machines = cloud.max_workers if cloud else 1
    cores = cloud.cores if cloud else usable_cores()
    if cloud:
        config = replace(config, generation=replace(config.generation, device="auto" if cloud.accelerator else "cpu"))
    job = job_of(config, overwrite=overwrite)
    if holds_corpus_of(job) and not overwrite:
        log.warning("%s: is already finished, so a run would only check it; this is what building it takes", job.output)
    estimated = estimate(job)
    on_gpu = choose(config.generation.device).device.type == "cuda"
    worker_hours = estimated["worker_hours"]
    machine_hours = worker_hours["reading"] / cores + worker_hours["generating"] / (1 if on_gpu else cores)

    hardware = "a GPU" if on_gpu else f"{_count(cores, 'core')} like this machine's"
    basis = f"{estimated['basis']}; for {_count(machines, 'machine')} with {hardware}"
    if cloud and cloud.accelerator and not on_gpu:
        basis += ", NOT the config's GPU"
        log.warning("the config asks for a GPU, and this machine has none; for its figures, run this beside such a GPU")
    if config.generation.writer_url:
        basis += "; the cost leaves out the server's, and the time holds only if it keeps up with every worker"
    cost = None if price_per_hour is None else machine_hours * price_per_hour
    return estimated | {"machine_hours": machine_hours, "hours": machine_hours / machines, "cost": cost, "basis": basis}


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
