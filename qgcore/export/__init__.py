"""A corpus's pairs in the formats that other tools read."""
