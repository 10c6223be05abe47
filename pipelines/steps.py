"""How every step of the graph runs."""

import errno
import time
from collections.abc import Callable
from typing import Any, TypeVar

from qgcore.build.commit_log import Store
from qgcore.build.job import Job
from qgcore.storage.retries import is_store_failure

Result = TypeVar("Result")

RETRY_SECONDS = (0.5, 2.0, 8.0, 30.0)
_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def attempt(element: Any, work: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    return persistently(job.store, lambda: work(job, element, *arguments))


def persistently(store: Store, work: Callable[[], Result]) -> Result:
    """Steps are idempotent, so one is tried again when a store fails: local runners retry nothing themselves."""
    with store.recording_failure():
        for seconds in RETRY_SECONDS:
            try:
                return work()
            except Exception as error:
                lasting = getattr(error, "errno", None) in _LASTING or isinstance(error, PermissionError)
                if lasting or not is_store_failure(error):
                    raise
            time.sleep(seconds)
        return work()
