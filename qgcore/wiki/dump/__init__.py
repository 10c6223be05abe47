"""A dump's bytes, as pages."""
