"""What a config's corpus would take, in hours and in money, on the machines that will build it."""

from dataclasses import replace
from typing import Any

from jobs.planning.corpus import CorpusPlan, Machines
from jobs.run.config import RunConfig
from qgcore.progress import log
from qgcore.runtime.devices import choose


def on_its_machines(config: RunConfig) -> tuple[RunConfig, Machines | None]:
    """Return the config with its workers' device, and those workers. Without [dataflow], this machine is the one."""
    cloud = config.dataflow
    if not cloud:
        return config, None
    config = replace(config, generation=replace(config.generation, device="auto" if cloud.accelerator else "cpu"))
    cores = cloud.max_workers * cloud.cores
    return config, Machines(readers=cores, generators=cloud.max_workers if _is_on_gpu(config) else cores)


def corpus_cost(config: RunConfig, corpus: CorpusPlan, price_per_hour: float | None) -> dict[str, Any]:
    """Sum the hours that the corpus takes over its machines, and price them."""
    cloud = config.dataflow
    machines = cloud.max_workers if cloud else 1
    whole = corpus.whole
    seconds = whole.reading_seconds / corpus.machines.readers + whole.generating_seconds / corpus.machines.generators
    machine_hours = seconds * machines / 3600

    basis = corpus.basis
    if cloud:
        hardware = "a GPU" if _is_on_gpu(config) else f"{_count(cloud.cores, 'core')} like this machine's"
        basis += f"; for {_count(machines, 'machine')} with {hardware}"
    if cloud and cloud.accelerator and not _is_on_gpu(config):
        basis += ", NOT the config's GPU"
        log.warning("the config asks for a GPU, and this machine has none; for its figures, run this beside such a GPU")
    if config.generation.writer_url:
        basis += "; the cost leaves out the server's"
    cost = None if price_per_hour is None else machine_hours * price_per_hour
    return {"machine_hours": machine_hours, "cost": cost, "basis": basis}


def _is_on_gpu(config: RunConfig) -> bool:
    return choose(config.generation.device).device.type == "cuda"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
