"""The pivotqa library. It never imports Beam."""

from qgcore.api import Generator
from qgcore.errors import InputError, PivotQAError

__all__ = ["Generator", "InputError", "PivotQAError"]
