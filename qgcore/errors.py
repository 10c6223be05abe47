"""The errors that pivotqa raises on purpose."""

import errno

from qgcore.redaction import redact

INTERRUPTED = "interrupted; the same command goes on from the last saved work"

_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory", "bad_alloc", "alloc_failed")


class PivotQAError(Exception):
    """Work could not be done, for a reason that the message gives in one line."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(PivotQAError, ValueError):
    """A file, model or setting cannot be used. The message names it, the cause and the remedy."""


class StoreError(PivotQAError):
    """A store, a server or the model hub failed. It is no OSError, so that it never passes for a fault of a file."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether memory ran out. torch's CPU allocator says so only in the text of a RuntimeError."""
    if isinstance(error, RuntimeError):
        return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY) or type(error).__name__ == "OutOfMemoryError"
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def require_at_least(minimum: float, **settings: float | None) -> None:
    """Refuse a setting below `minimum`. None means unset, and passes."""
    for name, value in settings.items():
        if value is not None and not value >= minimum:
            raise InputError(f"{name} is {value}; give {minimum} or more")


def require_one_of(choices: tuple[str, ...], **settings: str) -> None:
    """Refuse a setting that is not among `choices`."""
    for name, value in settings.items():
        if value not in choices:
            raise InputError(f"{name} is {value!r}; give one of {', '.join(choices)}")


def require_balance(what: str, **totals: int) -> None:
    """Fail unless the named counts of the same rows agree."""
    if len(set(totals.values())) > 1:
        counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in totals.items())
        raise PivotQAError(f"{what} does not balance ({counts}); run the job again, with --overwrite if this recurs")
