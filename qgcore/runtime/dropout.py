"""Moved to training.py."""

from qgcore.runtime.training import FastDropout

QuickDropout = FastDropout
