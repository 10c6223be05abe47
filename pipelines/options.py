"""Beam's options for a corpus job: the user's own, over defaults for a local run."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from apache_beam.options.pipeline_options import PipelineOptions

from qgcore.cores import usable_cores
from qgcore.corpus.job import Job
from qgcore.errors import InputError, require_at_least

# Not DirectRunner, which first tries to download another runner.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_MOST_WORKERS_BY_DEFAULT = 8  # each holds its own copy of the models
_GPU_THREADS = 3  # they share one copy; while one tokenises or writes, another keeps the GPU busy


class Execution(NamedTuple):
    options: PipelineOptions
    threads: int | None  # for each worker's torch; None where the workers are other machines


def choose_execution(job: Job, splits: int, workers: int | None, beam_args: Sequence[str]) -> Execution:
    require_at_least(1, workers=workers)
    given = _parse(beam_args)
    if given.runner and given.runner.rpartition(".")[2].lower() not in ("fnapirunner", "directrunner", "direct"):
        if workers:
            raise InputError(f"--workers counts local processes; with {given.runner}, use that runner's own options")
        return Execution(PipelineOptions(list(beam_args)), None)
    cores = usable_cores()
    if any(arg.startswith("--direct_num_workers") for arg in beam_args):
        workers = given.direct_num_workers or cores
    on_gpu = _on_gpu(job)
    workers = workers or (
        _GPU_THREADS if on_gpu else min(cores, _MOST_WORKERS_BY_DEFAULT if job.generation else splits)
    )
    workers = max(1, workers)
    mode = "in_memory" if workers == 1 else "multi_threading" if on_gpu else "multi_processing"
    flags = [
        f"--direct_running_mode={mode}",
        *beam_args,
        f"--runner={_LOCAL_RUNNER}",
        f"--direct_num_workers={workers}",
    ]
    return Execution(PipelineOptions(flags), max(1, cores // workers))


def _on_gpu(job: Job) -> bool:
    """Also refuses a device that this machine lacks."""
    if job.generation is None:
        return False
    from qgcore.device import choose  # `extract` does without torch

    return choose(job.generation.settings.device).device.type == "cuda"


def _parse(beam_args: Sequence[str]) -> argparse.Namespace:
    unknown: list[str] = []

    def refuse_unknown(parser: argparse.ArgumentParser) -> None:  # Beam would ignore a misspelt flag, ours or its own
        parser.allow_abbrev = False
        unknown.extend(parser.parse_known_args(beam_args)[1])

    given = PipelineOptions(list(beam_args)).get_all_options(add_extra_args_fn=refuse_unknown)
    if unknown:
        raise InputError(f"{unknown[0]} is an option of neither this command nor Beam; see --help")
    return argparse.Namespace(**given)
