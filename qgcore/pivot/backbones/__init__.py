"""The networks that a pivot model starts from."""
