"""A page's wikitext, as paragraphs."""
