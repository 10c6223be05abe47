"""The phases of a corpus job, in the graph's order: extract, select, plan, generate, finish."""
