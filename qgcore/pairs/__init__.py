"""Candidate pairs, and what writes, scores and filters them."""
