"""Moved to training.py."""

from qgcore.runtime.training import set_learning_rate as set_learning_rate
