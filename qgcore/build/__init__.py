"""A corpus job: its settings, its claim on a folder, its commit log, reuse and checks."""
