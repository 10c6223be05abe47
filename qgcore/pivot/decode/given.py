"""Moved to generation.py."""

from qgcore.pivot.decode.generation import ask_about as ask_about
