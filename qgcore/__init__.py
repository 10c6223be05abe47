"""The pivotqa library. It never imports Beam."""

from qgcore.errors import InputError, PivotQAError

__all__ = ["InputError", "PivotQAError"]
