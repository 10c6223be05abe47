"""The pivot model's network."""
