"""Running a corpus job, with its report."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from typing import Any

from jobs import console
from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.runtime.imports import without_optional_packages


def build_with_report(job: Job, launch: LaunchSettings, gold: str | None = None) -> dict[str, Any]:
    """Run a job to its end, and return its counts. `gold` names questions for the report to set the pairs beside."""
    # A program that calls pivotqa may itself need the packages, and so may a runner that the user names.
    may_hide = console.is_command_line() and not launch.beam_args and "apache_beam" not in sys.modules
    with without_optional_packages() if may_hide else nullcontext():
        from pipelines.launch import build_corpus

        if job.runs_models:
            import_module("pipelines.inference")  # Beam's part of it has optional packages too

    return build_corpus(replace(job, report_gold=gold) if gold else job, launch)
