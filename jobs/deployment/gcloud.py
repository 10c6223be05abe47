"""The gcloud commands that build the template, launch it and schedule it."""

import json
from pathlib import Path
from typing import Any

from jobs.run.dataflow import Dataflow

METADATA = str(Path(__file__).parent / "metadata.json")

# gcloud's flag for each field of a launch request's environment.
_FLAGS = {
    "tempLocation": "--temp-location",
    "stagingLocation": "--staging-location",
    "serviceAccountEmail": "--service-account-email",
    "maxWorkers": "--max-workers",
    "numWorkers": "--num-workers",
    "machineType": "--worker-machine-type",
    "launcherMachineType": "--launcher-machine-type",
    "network": "--network",
    "subnetwork": "--subnetwork",
    "ipConfiguration": "--disable-public-ips",
    "additionalUserLabels": "--additional-user-labels",
    "additionalExperiments": "--additional-experiments",
}

Command = list[str]


def service_flags(cloud: Dataflow) -> list[str]:
    """List the options of Beam's that Dataflow gives the launcher, and that no config may change."""
    given = {"project": cloud.project, "region": cloud.region, "job_name": cloud.name}
    given |= {"temp_location": f"{cloud.staging}/temp", "staging_location": f"{cloud.staging}/staging"}
    return [f"--{name}={value}" for name, value in given.items()]


def template(cloud: Dataflow) -> list[Command]:
    """List the commands that write the Flex Template."""
    options = f"--image={cloud.image}", "--sdk-language=PYTHON", f"--metadata-file={METADATA}"
    return [["gcloud", "dataflow", "flex-template", "build", _template_url(cloud), *options, _project(cloud)]]


def submit(cloud: Dataflow, config: str) -> list[Command]:
    """List the commands that upload the config and launch the template once."""
    options = [
        f"--template-file-gcs-location={_template_url(cloud)}",
        f"--parameters=config={_config_url(cloud)}",
        f"--region={cloud.region}",
        *(_flag(field, value) for field, value in _environment(cloud).items()),
    ]
    return [
        _upload(cloud, config),
        ["gcloud", "dataflow", "flex-template", "run", cloud.name, *options, _project(cloud)],
    ]


def schedule(cloud: Dataflow, config: str, *, update: bool) -> list[Command]:
    """List the commands that upload the config, and create or update its Cloud Scheduler job.

    The request's body is fixed, so the launcher works out the date. The fixed job name keeps two runs from overlapping.
    """
    launch = {
        "jobName": cloud.name,
        "containerSpecGcsPath": _template_url(cloud),
        "parameters": {"config": _config_url(cloud)},
        "environment": _environment(cloud),
    }
    place = f"projects/{cloud.project}/locations/{cloud.region}"
    options = [
        f"--location={cloud.region}",
        f"--schedule={cloud.cron}",
        f"--uri=https://dataflow.googleapis.com/v1b3/{place}/flexTemplates:launch",
        "--http-method=POST",
        f"--{'update-headers' if update else 'headers'}=Content-Type=application/json",
        f"--message-body={json.dumps({'launchParameter': launch})}",
        f"--oauth-service-account-email={cloud.service_account}",
    ]
    job = ["gcloud", "scheduler", "jobs", "update" if update else "create", "http", cloud.name]
    return [_upload(cloud, config), [*job, *options, _project(cloud)]]


def _environment(cloud: Dataflow) -> dict[str, Any]:
    """Build the launch's environment, which Dataflow applies to the launcher and hands on as Beam's options."""
    named = (option.partition("=") for option in cloud.options)
    fields = {
        "tempLocation": f"{cloud.staging}/temp",
        "stagingLocation": f"{cloud.staging}/staging",
        "serviceAccountEmail": cloud.service_account,
        "maxWorkers": cloud.max_workers,
        "numWorkers": cloud.initial_workers,
        "machineType": cloud.machine_type,
        "launcherMachineType": cloud.launcher_machine_type,
        "network": cloud.network,
        "subnetwork": cloud.subnetwork,
        "ipConfiguration": cloud.private_ips and "WORKER_IP_PRIVATE",
        "additionalUserLabels": cloud.labels,
        # Some, such as network tags, concern the launcher's machine.
        "additionalExperiments": [value for name, _, value in named if name in ("--experiment", "--experiments")],
    }
    return {field: value for field, value in fields.items() if value}


def _flag(field: str, value: Any) -> str:
    if field == "ipConfiguration":
        return _FLAGS[field]
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    return f"{_FLAGS[field]}={','.join(value) if isinstance(value, list) else value}"


def _upload(cloud: Dataflow, config: str) -> Command:
    return ["gcloud", "storage", "cp", config, _config_url(cloud), _project(cloud)]


def _config_url(cloud: Dataflow) -> str:
    return f"{cloud.staging}/{cloud.name}.toml"


def _template_url(cloud: Dataflow) -> str:
    return f"{cloud.staging}/{cloud.name}-template.json"


def _project(cloud: Dataflow) -> str:
    return f"--project={cloud.project}"
