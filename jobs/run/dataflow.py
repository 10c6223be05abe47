"""A run config's [dataflow] table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError, require_at_least
from qgcore.settings import Setting

# Beam's options that the launch itself sets, so that they would be overruled, or would miss the launcher's machine.
_SET_BY_THE_LAUNCH = """
    runner project region job_name template_location temp_location staging_location service_account_email labels
    network subnetwork no_use_public_ips machine_type worker_machine_type num_workers max_num_workers
"""


@dataclass(frozen=True)
class Dataflow:
    """The [dataflow] table."""

    project: Annotated[str, Setting("The Google Cloud project.")]
    region: Annotated[str, Setting("The region of the job and of its schedule.")]
    staging: Annotated[str, Setting("A gs:// folder for the template, the config and Dataflow's own files.")]
    image: Annotated[str, Setting("The container image of the launcher and the workers.")]
    service_account: Annotated[str, Setting("The account as which the job and its schedule run.")]
    name: Annotated[str, Setting("The name of the job, its template and its schedule.")] = "pivotqa"
    accelerator: Annotated[str, Setting("Beam's resource hint for the inference steps; empty for no GPU.")] = (
        "type:nvidia-l4;count:1;machine_type:g2-standard-4;install-nvidia-driver:latest"
    )
    machine_type: Annotated[str | None, Setting("The machine type of the workers without a GPU.")] = None
    launcher_machine_type: Annotated[
        str, Setting("The launcher's machine, which must pull an image of several GB within 12 minutes.")
    ] = "e2-standard-8"
    initial_workers: Annotated[int | None, Setting("How many workers the job starts with.", ge=1)] = None
    max_workers: Annotated[int, Setting("How many workers it may scale to.", ge=1)] = 16
    disk_gb: Annotated[int, Setting("The size of each worker's disk.", ge=1)] = 50
    network: Annotated[str | None, Setting("The workers' network.")] = None
    subnetwork: Annotated[str | None, Setting("regions/REGION/subnetworks/NAME, or a shared network's URL.")] = None
    private_ips: Annotated[bool, Setting("Give the workers no public addresses.")] = False
    labels: Annotated[dict[str, str] | None, Setting("Labels for the job, as a table.")] = None
    options: Annotated[Sequence[str], Setting("Any other options of Beam's, each as --name=value.")] = ()
    cron: Annotated[
        str,
        Setting("When the schedule launches. Dumps finish on no fixed day, and a launch with none to do ends at once."),
    ] = "0 6 * * *"

    def __post_init__(self) -> None:
        require_at_least(self.initial_workers or 1, max_workers=self.max_workers)
        remedy = "give a folder such as gs://bucket/pivotqa"
        _require("staging", self.staging, r"gs://[a-z0-9][a-z0-9._-]+[a-z0-9](/[^,\s]*)?", remedy)
        _require("name", self.name, r"[a-z]([a-z0-9-]*[a-z0-9])?", "use small letters, digits and hyphens")
        if self.subnetwork:
            remedy = "give regions/REGION/subnetworks/NAME, or a shared network's whole URL"
            _require("subnetwork", self.subnetwork, r"(https://.+/)?regions/[^/]+/subnetworks/[^/]+", remedy)
        for label in (f"{key}={value}" for key, value in (self.labels or {}).items()):
            remedy = "use up to 63 small letters, digits, hyphens and underscores, and begin a key with a letter"
            _require("labels", label, r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", remedy)
        for option in self.options:
            _require("options", option, r"--\w+(=.*)?", 'write each as "--name=value"')
            name = option.partition("=")[0]
            if name.removeprefix("--") in _SET_BY_THE_LAUNCH.split():
                raise InputError(f"dataflow.options has {name}, which the launch sets; use the table's own keys")
        object.__setattr__(self, "staging", self.staging.rstrip("/"))

    @property
    def cores(self) -> int:
        """The cores of a worker without a GPU, which are its machine type's first number, as in n2-standard-8."""
        match = re.search(r"-(\d+)", self.machine_type or "")
        return int(match[1]) if match else 1


def _require(key: str, value: str, pattern: str, remedy: str) -> None:
    if not re.fullmatch(pattern, value):
        raise InputError(f"dataflow.{key} is {value!r}; {remedy}")
