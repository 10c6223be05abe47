"""Beam's options for a corpus job: the user's own, over defaults for a local run."""

import argparse
import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners import create_runner

from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.errors import InputError
from qgcore.runtime.threads import usable_cores, usable_memory, usable_threads

if TYPE_CHECKING:
    from qgcore.runtime.devices import Share

# Not DirectRunner, which first tries to download another runner.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_LOCAL_RUNNER_NAMES = ("fnapirunner", "directrunner", "direct")
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_MAX_DEFAULT_WORKERS = 8  # each holds its own copy of the models
_WORKER_BYTES = 2_000_000_000  # with the default models, and room to spare


class Execution(NamedTuple):
    """Where and how a graph runs."""

    options: PipelineOptions
    threads: int | None = None  # for each worker's torch; None leaves it to the worker's machine
    inference_hints: Mapping[str, str] = {}  # Beam's resource hints
    needs_padding: bool = False  # Dask spreads a shuffle only over as many partitions as go into it
    own_processes: bool = False  # whether it runs on the worker processes of `pipelines.processes`
    is_local: bool = False
    gpu_shares: tuple["Share", ...] = ()  # of those processes


def choose_execution(job: Job, splits: int, launch: LaunchSettings) -> Execution:
    """Choose the runner for a job with so many splits: the one that the user named, or else local processes."""
    beam_args = list(launch.beam_args)
    if any("dask" in argument.lower() for argument in beam_args):
        beam_args = _with_dask(beam_args)
    given = parse_beam_args(beam_args)
    if not given.runner or given.runner.rpartition(".")[2].lower() in _LOCAL_RUNNER_NAMES:
        return _local_execution(job, splits, launch, beam_args, given)
    try:
        create_runner(given.runner)
    except (ValueError, ImportError) as error:
        raise InputError(f"--runner {given.runner}: cannot be loaded ({error}); check its name") from error
    if launch.workers:
        raise InputError(f"--workers counts local processes; with {given.runner}, use that runner's own options")
    return Execution(PipelineOptions(beam_args), launch.threads, needs_padding="dask" in given.runner.lower())


def parse_beam_args(beam_args: Sequence[str]) -> argparse.Namespace:
    """Parse the options that a user passes through to Beam, and refuse those that Beam would ignore."""
    if _has_flag(beam_args, "--dry_run"):  # only Dataflow's runner heeds it, and only after the folder is claimed
        raise InputError("--dry_run would run the real job; for an estimate, give --dry-run")
    unknown: list[str] = []

    def collect_unknown(parser: argparse.ArgumentParser) -> None:
        parser.allow_abbrev = False
        unknown.extend(parser.parse_known_args(beam_args)[1])

    given = PipelineOptions(list(beam_args)).get_all_options(add_extra_args_fn=collect_unknown)
    if unknown:
        raise InputError(f"{unknown[0]} is an option of neither this command nor Beam; see --help")
    return argparse.Namespace(**given)


def _local_execution(
    job: Job, splits: int, launch: LaunchSettings, beam_args: list[str], given: argparse.Namespace
) -> Execution:
    cores = usable_cores()
    workers = launch.workers
    if _has_flag(beam_args, "--direct_num_workers"):
        if workers:
            raise InputError("--workers and --direct_num_workers both count the local workers; give only one")
        workers = given.direct_num_workers or cores
    max_workers = max(1, cores // (launch.threads or 1))
    on_gpu = _runs_on_gpu(job)
    if on_gpu:
        from qgcore.runtime import devices

        workers = workers or devices.usual_workers(max_workers)
    wanted = min(_MAX_DEFAULT_WORKERS, usable_memory() // _WORKER_BYTES) if job.generation else splits
    workers = workers or min(max_workers, max(1, wanted))
    flags = [
        "--direct_running_mode=in_memory",
        *beam_args,
        f"--runner={_LOCAL_RUNNER}",
        f"--direct_num_workers={workers}",
    ]
    own_processes = workers > 1 and not _has_flag(beam_args, "--direct_running_mode")
    return Execution(
        PipelineOptions(flags),
        threads=launch.threads or min(max(1, cores // workers), usable_threads()),
        own_processes=own_processes,
        is_local=True,
        gpu_shares=devices.shares(workers) if on_gpu and own_processes else (),
    )


def _has_flag(beam_args: Sequence[str], flag: str) -> bool:
    return any(argument.partition("=")[0] == flag for argument in beam_args)


def _with_dask(beam_args: Sequence[str]) -> list[str]:
    """Complete the options for Dask. Beam knows its runner only by the full name, and its flags once it is imported."""
    if find_spec("distributed") is None:
        raise InputError("Dask is not installed; install pivotqa with its 'dask' extra")
    import_module(_DASK_RUNNER.rpartition(".")[0])
    named = [re.sub(r"(?i)^(--runner=)?dask(runner)?$", rf"\g<1>{_DASK_RUNNER}", argument) for argument in beam_args]
    if _has_flag(beam_args, "--dask_npartitions") or _has_flag(beam_args, "--dask_partition_size"):
        return named
    return [*named, "--dask_partition_size=1"]  # an element here is minutes of work


def _runs_on_gpu(job: Job) -> bool:
    """Tell whether the job's models run on this machine's GPUs. A device that the machine lacks is refused."""
    if not (job.generation and job.runs_models):
        return False
    from qgcore.runtime.devices import choose  # `extract` does without torch

    return choose(job.generation.device).device.type == "cuda"
