"""Run configs, and the chain that they describe."""
