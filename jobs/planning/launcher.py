"""Importing Beam for a corpus job, which a dry run does as a real one would."""

import sys
from contextlib import nullcontext
from importlib import import_module

from jobs import console
from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.runtime.imports import without_optional_packages


def import_launcher(job: Job, launch: LaunchSettings) -> None:
    """Import what runs the job's graph, without Beam's optional packages where nothing can need them."""
    # A program that calls pivotqa may itself need the packages, and so may a runner that the user names.
    may_hide = console.is_command_line() and not launch.beam_args and "apache_beam" not in sys.modules
    with without_optional_packages() if may_hide else nullcontext():
        import_module("pipelines.launch")
        if job.runs_models:
            import_module("pipelines.inference")  # Beam's part of it has optional packages too
