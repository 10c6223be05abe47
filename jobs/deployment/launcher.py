"""What the Flex Template runs: it builds one graph from a config, submits it and exits."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from jobs.deployment.gcloud import settings_of
from jobs.reports.report import describe
from jobs.run.config import read_config
from jobs.run.schedule import job_of
from pipelines.launch import submit
from pipelines.options import GPU_THREADS, Execution


def main(argv: Sequence[str]) -> Any:
    """The service's own flags (runner, project, region, job name, locations) pass through untouched."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config", required=True)
    own, given = parser.parse_known_args(argv)
    config = read_config(own.config)
    cloud = settings_of(config, own.config)
    flags = [f"--sdk_container_image={cloud.image}", "--sdk_location=container", f"--disk_size_gb={cloud.disk_gb}"]
    hints = {}
    if cloud.accelerator:
        config = replace(config, generation=replace(config.generation, device="cuda"))  # never a silent CPU run
        hints = {"accelerator": cloud.accelerator, "min_ram": "15GB"}
        # One process a worker, whose threads share one copy of the models.
        flags += ["--experiments=no_use_multiple_sdk_containers", f"--number_of_worker_harness_threads={GPU_THREADS}"]
    execution = Execution(PipelineOptions([*flags, *given]), None if hints else 1, hints)
    return submit(job_of(config), partial(describe, gold=config.gold), execution)


if __name__ == "__main__":
    main(sys.argv[1:])
