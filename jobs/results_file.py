"""The results.json of `transfer` and `adapt`, which each command may update but never loses."""

import json
from typing import Any

from qgcore.storage import files, formats, outputs

RESULTS = "results.json"
EARLIER_RESULTS = "earlier-results"


def read_own_results(folder: str, marker: str, *, overwrite: bool) -> dict[str, Any] | None:
    """Read the results that this command left in a folder, which it knows by their key `marker`.

    Anyone else's file of that name is refused, unless it may be overwritten.
    """
    url = f"{folder}/{RESULTS}"
    if not files.exists(url):
        return None
    try:
        stored = json.loads(files.read_bytes(url))
    except ValueError:
        stored = None
    if isinstance(stored, dict) and stored.keys() >= {"format_version", marker}:
        return stored
    if not overwrite:
        raise outputs.already_exists(url, "results that this command did not write")
    return None


def write_results(folder: str, results: dict[str, Any], superseded: dict[str, Any] | None) -> None:
    """Write the results. `superseded` are earlier ones that hold figures which these lack, and so are kept beside."""
    if superseded:
        files.write_json(f"{folder}/{EARLIER_RESULTS}/{formats.digest(superseded)}.json", superseded)
    files.write_json(f"{folder}/{RESULTS}", results)
