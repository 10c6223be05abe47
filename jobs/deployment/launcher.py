"""What the Flex Template runs: it builds one graph from a config, submits it and exits."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jobs.deployment.execution import execution_of
from jobs.deployment.gcloud import settings_of
from jobs.run.config import read_config
from jobs.run.schedule import job_of
from pipelines.launch import submit
from qgcore.report.corpus import describe


def main(argv: Sequence[str]) -> Any:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config", required=True)
    own, given = parser.parse_known_args(argv)
    config = read_config(own.config)
    cloud = settings_of(config, own.config)
    if cloud.accelerator:
        config = replace(config, generation=replace(config.generation, device="cuda"))  # never a silent CPU run
    return submit(job_of(config), partial(describe, gold=config.gold), execution_of(cloud, given))


if __name__ == "__main__":
    main(sys.argv[1:])
