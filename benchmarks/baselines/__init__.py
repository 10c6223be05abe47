"""What the generation benchmarks time. `measuring.apart` calls each in a process of its own."""
