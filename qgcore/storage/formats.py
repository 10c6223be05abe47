"""Format versions of the files that pivotqa stores, and comparing the settings in them."""

import hashlib
import json
import reprlib
from itertools import zip_longest
from typing import Any

from qgcore.errors import InputError

_SHORT = reprlib.Repr()  # cuts a long value short
_SHORT.maxstring = 120
_SHORT.maxlevel = 2


def check_version(stored: Any, newest: int, source: str) -> dict[str, Any]:
    """Return a stored record, if this release can read its `format_version`."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{source}: has no valid format_version; give a file in pivotqa's format")
    if version > newest:
        raise InputError(f"{source}: has format version {version}, and this release reads {newest}; upgrade pivotqa")
    return stored


def first_difference(stored: Any, wanted: Any, path: str = "") -> str | None:
    """Describe the first setting in which two JSON values differ, with both values."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        keys = sorted(stored | wanted, key=lambda key: key == "fingerprint")  # it only says that something else differs
        members = [(stored.get(key), wanted.get(key), f"{path}.{key}" if path else key) for key in keys]
    elif isinstance(stored, list) and isinstance(wanted, list) and max(len(stored), len(wanted)) > _SHORT.maxlist:
        members = [(old, new, f"{path}[{index}]") for index, (old, new) in enumerate(zip_longest(stored, wanted))]
    else:
        return None if stored == wanted else f"{path} was {_SHORT.repr(stored)} and is now {_SHORT.repr(wanted)}"
    return next(filter(None, (first_difference(*member) for member in members)), None)


def digest(value: Any) -> str:
    """Return a short, stable hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def without_names(value: Any) -> Any:
    """Drop every `name` key, so that a fingerprint depends on what a model or file holds and not on where it lies."""
    if isinstance(value, dict):
        return {key: without_names(item) for key, item in value.items() if key != "name"}
    return sorted(map(without_names, value), key=str) if isinstance(value, list) else value
