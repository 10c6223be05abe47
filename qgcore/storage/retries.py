"""Trying a request again when a store, a server or the hub fails, and naming the failure when it lasts."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import tenacity

from qgcore.errors import StoreError, is_out_of_memory
from qgcore.progress import duration, log

Result = TypeVar("Result")

RETRY_SECONDS: tuple[float, ...] = (0.5, 1, 2, 4, 8, 15, 30, 30)

_CLIENTS = ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google", "http", "httpcore", "httpx", "urllib3")
_ANSWERS = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)  # the store works, and says no
_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EINVAL)
_patient = ContextVar("patient", default=True)


def retried(url: str, request: Callable[[], Result]) -> Result:
    """The result of an idempotent request about `url`. A failure that lasts is a StoreError."""
    waits, started = RETRY_SECONDS if _patient.get() else (), time.monotonic()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(len(waits) + 1),
        wait=lambda state: (*waits, 0)[state.attempt_number - 1],
        before_sleep=lambda state: log.debug("%s: trying again after %r", url, state.outcome),
        reraise=True,
    )
    try:
        return retrying(request)
    except Exception as error:
        if isinstance(error, _ANSWERS) or not is_store_failure(error):
            raise
        if not _may_pass(error):
            raise StoreError(f"{url}: the request was refused ({_cause(error)}); check the access to it") from error
        tried = f"{len(waits) + 1} tries in {duration(time.monotonic() - started)}"
        raise StoreError(f"{url}: the store or server is failing ({_cause(error)}; {tried}); try later") from error


@contextmanager
def best_effort() -> Iterator[None]:
    """For what only informs, such as progress: a request is tried once, and its failure ends the block in silence."""
    token = _patient.set(False)
    try:
        with suppress(StoreError, OSError):
            yield
    finally:
        _patient.reset(token)


def is_store_failure(error: BaseException) -> bool:
    """The stores' clients raise errors of their own beside OSError."""
    client = type(error).__module__.partition(".")[0].rstrip("2")
    return (isinstance(error, OSError) or client in _CLIENTS) and not is_out_of_memory(error)


def http_status(error: BaseException) -> int | None:
    """Each client keeps it in another place."""
    response = getattr(error, "response", None)
    found = getattr(error, "status", None), getattr(error, "code", None), getattr(response, "status_code", None)
    return next((status for status in found if isinstance(status, int)), None)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, (*_ANSWERS, PermissionError)) or not is_store_failure(error):
        return False
    if status := http_status(error):
        return status in (408, 429) or status >= 500
    if type(error).__name__ == "NoCredentialsError" or str(error).startswith("Forbidden"):  # botocore's; gcsfs's 403
        return False
    return getattr(error, "errno", None) not in _LASTING


def _cause(error: BaseException) -> str:
    if status := http_status(error):
        return f"HTTP {status}"
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")[:200]
