"""Running a corpus job, with its report."""

from dataclasses import replace
from typing import Any

from jobs.planning.launcher import import_launcher
from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings


def build_with_report(job: Job, launch: LaunchSettings, gold: str | None = None) -> dict[str, Any]:
    """Run a job to its end, and return its counts. `gold` names questions for the report to set the pairs beside."""
    import_launcher(job, launch)
    from pipelines.launch import build_corpus

    return build_corpus(replace(job, report_gold=gold) if gold else job, launch)
