"""The phases of a corpus job, in the graph's order: extract and reuse, select, plan, generate and commit, finish."""
