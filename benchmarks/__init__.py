"""The benchmarks behind docs/results.md. docs/benchmarks.md describes their methods."""
