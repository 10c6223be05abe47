"""pivotqa's Beam transforms."""

from pipelines.pairs import GeneratePairs

__all__ = ["GeneratePairs"]
