"""Names that jobs/transfer still imports from here. They live in qgcore.reader.prediction."""

from qgcore.reader.prediction import choose_threshold, read_held_out

__all__ = ["choose_threshold", "read_held_out"]
