"""The pivotqa library. It never imports Beam."""

from qgcore.api import Generator, answer
from qgcore.errors import InputError, PivotQAError

__all__ = ["Generator", "InputError", "PivotQAError", "answer"]
