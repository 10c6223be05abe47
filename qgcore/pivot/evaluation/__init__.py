"""Scoring a generator on gold questions, and collecting ratings of its questions."""
