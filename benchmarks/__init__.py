"""Measurements of pivotqa beside its peers."""
