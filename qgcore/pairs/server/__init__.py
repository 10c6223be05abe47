"""Asking a model on an OpenAI-compatible server. `writers.server` turns its replies into candidates."""
