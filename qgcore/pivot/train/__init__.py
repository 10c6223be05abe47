"""Training a pivot model."""
