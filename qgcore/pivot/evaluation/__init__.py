"""Judging a generator: against gold questions, and by people."""
