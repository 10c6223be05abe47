"""Turn the bytes of a dump into pages."""
