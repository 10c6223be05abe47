"""Running a corpus job, with its report."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.runtime.imports import without_optional_packages


def build_with_report(job: Job, launch: LaunchSettings, gold: str | None = None) -> dict[str, Any]:
    """Run a job to its end, and return its counts. `gold` names questions for the report to set the pairs beside."""
    needs_only_beam = not (job.runs_models or launch.beam_args)
    with without_optional_packages() if needs_only_beam and "apache_beam" not in sys.modules else nullcontext():
        from pipelines.launch import build_corpus

    return build_corpus(replace(job, report_gold=gold) if gold else job, launch)
