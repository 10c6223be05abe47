"""The writers: the pivot model, and a model on a server."""
