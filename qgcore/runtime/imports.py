"""Starting a process quickly, whatever else is installed beside pivotqa."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Beam imports each of these if it is installed, for sources, runners and schedulers that a local job never uses.
_OPTIONAL = ("boto3", "google.api_core", "google.auth", "google.cloud", "pandas", "scipy")


class _HidingFinder:
    """An import finder that reports the optional packages as missing."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in _OPTIONAL:
            raise ModuleNotFoundError(f"{name} is left out of this import", name=name)


@contextmanager
def without_optional_packages() -> Iterator[None]:
    """Hide Beam's optional packages from the imports within the block.

    A module that is first imported there takes them to be absent for good. Afterwards they import as usual.
    """
    finder = _HidingFinder()
    sys.meta_path.insert(0, finder)
    gc.disable()  # modules leave no garbage, and the collector would search them again and again
    try:
        import pyarrow

        pyarrow.array([])  # Arrow looks for pandas once, at its first array
        yield
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
        gc.enable()
