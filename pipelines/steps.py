"""How every step of the graph runs."""

from collections.abc import Callable
from typing import Any

from qgcore.build.activity import recording_failure
from qgcore.build.job import Job


def attempt(element: Any, work: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    """Steps are idempotent, so a runner may repeat one. The file layer has already retried each request."""
    with recording_failure(job.log):
        return work(job, element, *arguments)
