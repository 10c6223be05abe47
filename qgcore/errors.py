"""The errors that pivotqa raises on purpose."""


class PivotQAError(Exception):
    """Work could not be done, for a reason that the message gives in one line."""


class InputError(PivotQAError, ValueError):
    """A file, model or setting cannot be used. The message names it, the cause and the remedy."""


def require_at_least(minimum: float, **settings: float | None) -> None:
    """Refuse a setting below `minimum`. None means unset, and passes."""
    for name, value in settings.items():
        if value is not None and not value >= minimum:
            raise InputError(f"{name} is {value}; give {minimum} or more")


def require_one_of(choices: tuple[str, ...], **settings: str) -> None:
    for name, value in settings.items():
        if value not in choices:
            raise InputError(f"{name} is {value!r}; give one of {', '.join(choices)}")
