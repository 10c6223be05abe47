"""The stored corpus format: its tables, its manifest, and checking a corpus against both."""
