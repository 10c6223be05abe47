"""Transfer experiments: what generated pairs are worth to a reader."""
