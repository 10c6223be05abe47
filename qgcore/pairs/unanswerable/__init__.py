"""Plausible questions that their paragraph does not answer."""
