from qgcore.pairs.filters.selection import Selection as Selection  # SHIM
