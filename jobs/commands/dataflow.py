"""The commands that check a config for Dataflow, and send it there through gcloud."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from jobs.command import command
from jobs.commands.experiments import ConfigFile
from jobs.deployment import gcloud
from jobs.deployment.config import read_cloud_config, require_reachable
from jobs.run.config import RunConfig
from jobs.run.dataflow import Dataflow
from qgcore.errors import InputError, PivotQAError
from qgcore.settings import Setting
from qgcore.storage import files


@dataclass(frozen=True)
class CheckArguments:
    config: ConfigFile


@dataclass(frozen=True)
class SendArguments:
    config: ConfigFile
    _: KW_ONLY
    dry_run: Annotated[bool, Setting("Print the gcloud commands, and send nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class ScheduleArguments(SendArguments):
    update: Annotated[bool, Setting("Change the Cloud Scheduler job that is already there.")] = False


@command("dataflow check", CheckArguments, "pivotqa dataflow check run.toml")
def check(arguments: CheckArguments) -> dict[str, Any]:
    """Try the paths, buckets, input and models before anything is paid for."""
    config, cloud = _read_config(arguments.config)
    from jobs.deployment.check import check

    return check(config, cloud)


@command("dataflow template", SendArguments, "pivotqa dataflow template run.toml --dry-run")
def template(arguments: SendArguments) -> dict[str, Any]:
    """Write the Flex Template for the config's image."""
    _, cloud = _read_config(arguments.config)
    return _send(gcloud.template(cloud), dry_run=arguments.dry_run)


@command("dataflow submit", SendArguments, "pivotqa dataflow submit run.toml --dry-run")
def submit(arguments: SendArguments) -> dict[str, Any]:
    """Launch the template once."""
    _, cloud = _read_config(arguments.config)
    return _send(gcloud.submit(cloud, files.absolute(arguments.config)), dry_run=arguments.dry_run)


@command("dataflow schedule", ScheduleArguments, "pivotqa dataflow schedule run.toml --dry-run")
def schedule(arguments: ScheduleArguments) -> dict[str, Any]:
    """Create the Cloud Scheduler job that launches the template."""
    config, cloud = _read_config(arguments.config)
    url = files.absolute(arguments.config)
    if config.schedule is None:
        raise InputError(f"{url}: has no [schedule] table, so every launch would find its corpus done; add one")
    return _send(gcloud.schedule(cloud, url, update=arguments.update), dry_run=arguments.dry_run)


def _read_config(url: str) -> tuple[RunConfig, Dataflow]:
    config, cloud = read_cloud_config(url)
    require_reachable(config, url)
    if cloud.options:
        from pipelines.options import parse_beam_args

        parse_beam_args(cloud.options)  # Beam itself would ignore a misspelt one
    return config, cloud


def _send(commands: Sequence[list[str]], *, dry_run: bool) -> dict[str, Any]:
    numbered = {str(number): shlex.join(command) for number, command in enumerate(commands, 1)}
    if dry_run:
        return {"would_send": numbered}
    program = shutil.which("gcloud")
    if not program:
        raise InputError("gcloud is not on the PATH; install the Google Cloud CLI, or pass --dry-run")
    for words in commands:
        finished = subprocess.run([program, *words[1:]], stdout=subprocess.PIPE, text=True)
        if finished.returncode:
            raise PivotQAError(f"`{shlex.join(words[:4])}` failed; its own message is above")
        sys.stderr.write(finished.stdout)
    return {"sent": numbered}
