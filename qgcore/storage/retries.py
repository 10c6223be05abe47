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
from qgcore.redaction import redact

Result = TypeVar("Result")

RETRY_SECONDS: tuple[float, ...] = (0.5, 1, 2, 4, 8, 15, 30, 30)

_CLIENTS = ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google", "http", "httpcore", "httpx", "urllib3")
# With these, the store works and says no.
_DEFINITE_ANSWERS = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
_PERMANENT_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EINVAL)
_retries_enabled = ContextVar("retries_enabled", default=True)


def retried(url: str, request: Callable[[], Result]) -> Result:
    """Make an idempotent request about `url`, trying again if it fails. A failure that lasts is a StoreError."""
    waits = RETRY_SECONDS if _retries_enabled.get() else ()
    started = time.monotonic()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient),
        stop=tenacity.stop_after_attempt(len(waits) + 1),
        wait=lambda state: (*waits, 0)[state.attempt_number - 1],
        before_sleep=lambda state: log.debug("%s: trying again after %r", redact(url), state.outcome),
        reraise=True,
    )
    try:
        return retrying(request)
    except Exception as error:
        if isinstance(error, _DEFINITE_ANSWERS) or not is_store_failure(error):
            raise
        if _is_transient(error):
            tried = f"{len(waits) + 1} tries in {duration(time.monotonic() - started)}"
            problem = f"the store or server is failing ({_describe(error)}; {tried}); try later"
        else:
            problem = f"the request was refused ({_describe(error)}); check the access to it"
        raise StoreError(f"{redact(url)}: {problem}") from error


@contextmanager
def best_effort() -> Iterator[None]:
    """Try each request in the block once, and end the block in silence if one fails. Use it for what only informs."""
    token = _retries_enabled.set(False)
    try:
        with suppress(StoreError, OSError):
            yield
    finally:
        _retries_enabled.reset(token)


def is_store_failure(error: BaseException) -> bool:
    """Tell whether an error comes from a disk, a network or a store's client, which raises errors of its own."""
    client = type(error).__module__.partition(".")[0].rstrip("2")
    return (isinstance(error, OSError) or client in _CLIENTS) and not is_out_of_memory(error)


def http_status(error: BaseException) -> int | None:
    """Return the HTTP status behind an error. Each client keeps it in another place."""
    response = getattr(error, "response", None)
    places = getattr(error, "status", None), getattr(error, "code", None), getattr(response, "status_code", None)
    return next((status for status in places if isinstance(status, int)), None)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, (*_DEFINITE_ANSWERS, PermissionError)) or not is_store_failure(error):
        return False
    status = http_status(error)
    if status:
        return status in (408, 429) or status >= 500
    if type(error).__name__ == "NoCredentialsError":  # botocore's, which need not be installed
        return False
    if str(error).startswith("Forbidden"):  # gcsfs reports a 403 as a bare OSError, with no status or number
        return False
    return getattr(error, "errno", None) not in _PERMANENT_ERRNOS


def _describe(error: BaseException) -> str:
    status = http_status(error)
    if status:
        return f"HTTP {status}"
    return redact(" ".join(f"{type(error).__name__}: {error}".split())).removesuffix(":")[:200]
