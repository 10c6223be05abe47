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
from qgcore.runtime.threads import usable_cores, usable_threads

if TYPE_CHECKING:
    from qgcore.runtime.devices import Share

# Not DirectRunner, which first tries to download another runner.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_MOST_WORKERS_BY_DEFAULT = 8  # each holds its own copy of the models


class Execution(NamedTuple):
    options: PipelineOptions
    threads: int | None = None  # for each worker's torch; None leaves it to the worker's machine
    inference_hints: Mapping[str, str] = {}  # Beam's resource hints
    needs_padding: bool = False  # Dask spreads a shuffle only over as many partitions as go into it
    own_processes: bool = False
    is_local: bool = False
    gpu_shares: tuple["Share", ...] = ()  # of those processes


def choose_execution(job: Job, splits: int, launch: LaunchSettings) -> Execution:
    workers, beam_args = launch.workers, list(launch.beam_args)
    if any("dask" in argument.lower() for argument in beam_args):
        beam_args = _with_dask(beam_args)
    given = parse_beam_args(beam_args)
    if given.runner and given.runner.rpartition(".")[2].lower() not in ("fnapirunner", "directrunner", "direct"):
        try:
            create_runner(given.runner)
        except (ValueError, ImportError) as error:
            raise InputError(f"--runner {given.runner}: cannot be loaded ({error}); check its name") from error
        if workers:
            raise InputError(f"--workers counts local processes; with {given.runner}, use that runner's own options")
        return Execution(PipelineOptions(list(beam_args)), launch.threads, needs_padding="dask" in given.runner.lower())
    cores = usable_cores()
    if any(arg.startswith("--direct_num_workers") for arg in beam_args):
        workers = given.direct_num_workers or cores
    most = max(1, cores // (launch.threads or 1))
    if on_gpu := _on_gpu(job):
        from qgcore.runtime import devices

        workers = workers or devices.usual_workers(most)
    workers = workers or min(most, _MOST_WORKERS_BY_DEFAULT if job.generation else max(1, splits))
    threads = launch.threads or min(max(1, cores // workers), usable_threads())
    flags = [
        "--direct_running_mode=in_memory",
        *beam_args,
        f"--runner={_LOCAL_RUNNER}",
        f"--direct_num_workers={workers}",
    ]
    own_processes = workers > 1 and not any("direct_running_mode" in arg for arg in beam_args)
    shares = devices.shares(workers) if on_gpu and own_processes else ()
    return Execution(PipelineOptions(flags), threads, own_processes=own_processes, is_local=True, gpu_shares=shares)


def _with_dask(beam_args: Sequence[str]) -> list[str]:
    """Beam knows this runner only by its full name, and its options only once it is imported."""
    if find_spec("distributed") is None:
        raise InputError("Dask is not installed; install pivotqa with its 'dask' extra")
    import_module(_DASK_RUNNER.rpartition(".")[0])
    named = [re.sub(r"(?i)^(--runner=)?dask(runner)?$", rf"\g<1>{_DASK_RUNNER}", argument) for argument in beam_args]
    sized = any(argument.startswith(("--dask_npartitions", "--dask_partition_size")) for argument in beam_args)
    return named if sized else [*named, "--dask_partition_size=1"]  # an element here is minutes of work


def _on_gpu(job: Job) -> bool:
    """Also refuses a device that this machine lacks."""
    if job.generation is None:
        return False
    from qgcore.runtime.devices import choose  # `extract` does without torch

    return choose(job.generation.device).device.type == "cuda"


def parse_beam_args(beam_args: Sequence[str]) -> argparse.Namespace:
    unknown: list[str] = []

    def refuse_unknown(parser: argparse.ArgumentParser) -> None:  # Beam would ignore a misspelt flag, ours or its own
        parser.allow_abbrev = False
        unknown.extend(parser.parse_known_args(beam_args)[1])

    given = PipelineOptions(list(beam_args)).get_all_options(add_extra_args_fn=refuse_unknown)
    if unknown:
        raise InputError(f"{unknown[0]} is an option of neither this command nor Beam; see --help")
    return argparse.Namespace(**given)
