"""Running a corpus job, with its report."""

import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.report.corpus import describe
from qgcore.runtime.imports import without_optional_packages


def build_with_report(job: Job, launch: LaunchSettings, gold: str | None = None) -> dict[str, Any]:
    """`gold` names questions for the report to set the pairs beside."""
    needs_only_beam = not (job.generation or launch.beam_args)
    with without_optional_packages() if needs_only_beam and "apache_beam" not in sys.modules else nullcontext():
        from pipelines.launch import build_corpus

    return build_corpus(job, partial(describe, gold=gold), launch)
