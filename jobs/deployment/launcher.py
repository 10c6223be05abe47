"""What the Flex Template runs: it builds one graph from a config, submits it and exits."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from jobs.deployment.config import read_cloud_config
from jobs.run.dataflow import Dataflow
from jobs.run.schedule import job_of
from pipelines.launch import submit
from pipelines.options import Execution

_DRIVER = "install-nvidia-driver"


def main(argv: Sequence[str]) -> Any:
    """Submit the job of `--config`. The other arguments are the options that Dataflow gives its launcher."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config", required=True)
    arguments, service_flags = parser.parse_known_args(argv)
    config, cloud = read_cloud_config(arguments.config)
    if cloud.accelerator:
        config = replace(config, generation=replace(config.generation, device="cuda"))  # never a silent CPU run
    return submit(job_of(config), execution_of(cloud, service_flags))


def execution_of(cloud: Dataflow, service_flags: Sequence[str]) -> Execution:
    """Turn a [dataflow] table into Beam's options and resource hints. The service's flags come last, and so hold."""
    flags = [
        f"--sdk_container_image={cloud.image}",
        "--sdk_location=container",
        f"--disk_size_gb={cloud.disk_gb}",
        "--experiments=disable_logging_submission_environment",  # the launcher's packages are the workers'
    ]
    options = PipelineOptions([*flags, *cloud.options, *service_flags])
    if not cloud.accelerator:
        return Execution(options, threads=1)
    return Execution(options, inference_hints={"accelerator": _with_driver(cloud.accelerator), "min_ram": "15GB"})


def _with_driver(accelerator: str) -> str:
    """Ask for the newest driver unless the hint names one. Dataflow's default is too old for the image's torch."""
    parts = [part for part in map(str.strip, accelerator.split(";")) if part not in ("", _DRIVER)]
    return ";".join(parts if f"{_DRIVER}:" in accelerator else [*parts, f"{_DRIVER}:latest"])


if __name__ == "__main__":
    main(sys.argv[1:])
