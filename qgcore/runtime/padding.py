"""Moved to batching.py."""

from qgcore.runtime.batching import pad as pad
