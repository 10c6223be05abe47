"""The room on an output's disk."""

import shutil
from pathlib import Path

from qgcore.storage import files


def free_bytes(output: str) -> int | None:
    """Return the free room where a folder is or will be made, or None in object storage, which has no limit."""
    folder = files.absolute(output)
    if "://" in folder:
        return None
    existing = next(path for path in (Path(folder), *Path(folder).parents) if files.exists(str(path)))
    return shutil.disk_usage(existing).free
