"""Trying, from this machine, what a job on Dataflow will need. It leaves nothing behind, and starts no job."""

import os
import posixpath
import shlex
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from jobs.deployment import gcloud, models
from jobs.deployment.launcher import execution_of
from jobs.run.config import RunConfig
from jobs.run.dataflow import Dataflow
from jobs.run.schedule import job_of
from pipelines import steps
from pipelines.launch import translate
from qgcore.build.claim import require_claimable
from qgcore.build.input_sample import read_in_place
from qgcore.errors import InputError, PivotQAError
from qgcore.pairs.generation import pin_models
from qgcore.progress import log
from qgcore.storage import files, web
from qgcore.storage.retries import best_effort

_NOT_TRIED = "the service account's own roles, the image, the quotas and the workers' network"


def check(config: RunConfig, cloud: Dataflow) -> dict[str, Any]:
    """Try the folders, the models and the job. Every fault is reported, and not only the first."""
    trials: dict[str, Callable[[], str]] = {
        "output": partial(_try_folder, config.output),
        "staging": partial(_try_folder, cloud.staging),
        "models": partial(_try_models, config, cloud),
        "job": partial(_try_job, config, cloud),
    }
    if config.checks.latest:
        trials["latest"] = partial(_try_folder, posixpath.dirname(config.checks.latest))
    passed = {}
    faults: dict[str, PivotQAError] = {}  # by message, since two trials may meet the same one
    for name, trial in trials.items():
        log.info("checking: %s", name)
        try:
            passed[name] = trial()
        except PivotQAError as fault:
            faults.setdefault(str(fault), fault)
    if not faults:
        return {"passed": passed, "not_tried": _NOT_TRIED}
    *others, last = faults.values()
    for other in others:
        log.error("pivotqa: %s", other)
    raise last


def _try_folder(folder: str) -> str:
    """Make each kind of request that a job makes of a folder."""
    first, second = (f"{folder.rstrip('/')}/.check-{uuid.uuid4().hex}" for _ in range(2))
    try:
        files.write_once(first, b"pivotqa")
        files.move_once(first, second)
        files.listing(folder)
        files.remove_file(second)
    except FileNotFoundError as error:
        raise InputError(f"{folder}: its bucket does not exist; create it, or check the name") from error
    finally:
        for probe in (first, second):
            with best_effort():
                files.remove_file(probe)
    return f"{folder} can be written, read, listed and deleted from"


def _try_models(config: RunConfig, cloud: Dataflow) -> str:
    generation = pin_models(replace(config.generation, device="cpu"))
    steps.try_models(generation)
    names = " ".join(models.names_for(config.generation, generation))
    build = ["docker", "build", "--platform", "linux/amd64", "--build-arg", f"MODELS={names}", "--tag", cloud.image]
    return f"they load and run; build the image with: {shlex.join(build)} ."


def _try_job(config: RunConfig, cloud: Dataflow) -> str:
    """Try the mirror or the inputs, the previous corpus, the output folder's present content, and the graph."""
    os.environ.pop(web.CONTACT, None)  # the launcher has only the config's
    job = job_of(config)
    splits = read_in_place(job).splits()
    require_claimable(job)
    dry_run = ["--runner=DataflowRunner", "--dry_run=true", "--no_auth", *gcloud.service_flags(cloud)]
    try:
        translate(job, execution_of(cloud, dry_run))
    except ValueError as error:
        raise InputError(f"Beam refuses the [dataflow] table: {' '.join(str(error).split())}") from error
    reusing = f", reusing {job.previous.url}" if job.previous else ""
    return f"it would build {job.output} from {len(job.inputs):,} files in {len(splits):,} splits{reusing}"
