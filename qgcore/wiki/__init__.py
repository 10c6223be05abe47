"""Dumps to pages, and wikitext to paragraphs."""

__all__: list[str] = []
