"""A corpus job on a store that fails."""
