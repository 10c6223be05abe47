"""The user's own text, as paragraphs."""
