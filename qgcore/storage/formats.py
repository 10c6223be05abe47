"""Format versions of the files that pivotqa stores, and comparing the settings in them."""

import hashlib
import json
import reprlib
from itertools import zip_longest
from typing import Any

from qgcore.errors import InputError

_SHOWN = reprlib.Repr()  # cuts a long value short
_SHOWN.maxstring, _SHOWN.maxlevel = 120, 2


def check_version(stored: Any, newest: int, source: str) -> dict[str, Any]:
    """`stored`, if this release can read its `format_version`."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{source}: has no valid format_version; give a file in pivotqa's format")
    if version > newest:
        raise InputError(f"{source}: has format version {version}, and this release reads {newest}; upgrade pivotqa")
    return stored


def first_difference(stored: Any, wanted: Any, path: str = "") -> str | None:
    """Names the first setting in which two JSON values differ, with both values."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        # A fingerprint only says that something else differs.
        for key in sorted(stored | wanted, key=lambda key: key == "fingerprint"):
            if found := first_difference(stored.get(key), wanted.get(key), f"{path}.{key}" if path else key):
                return found
        return None
    if isinstance(stored, list) and isinstance(wanted, list) and max(len(stored), len(wanted)) > _SHOWN.maxlist:
        found_in = (first_difference(*pair, f"{path}[{at}]") for at, pair in enumerate(zip_longest(stored, wanted)))
        return next(filter(None, found_in), None)
    return None if stored == wanted else f"{path} was {_SHOWN.repr(stored)} and is now {_SHOWN.repr(wanted)}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def without_names(value: Any) -> Any:
    """A fingerprint depends on what a model or file holds, not on where it lies."""
    if isinstance(value, dict):
        return {key: without_names(item) for key, item in value.items() if key != "name"}
    return sorted(map(without_names, value), key=str) if isinstance(value, list) else value
