"""Training a generator: its examples, its losses and its loop."""
