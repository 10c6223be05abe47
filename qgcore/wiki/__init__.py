"""Read MediaWiki dumps: `dump` turns a file into pages, and `wikitext` turns a page into paragraphs."""

# Raise it with any change to the paragraphs that a dump gives, or a rerun will keep the old ones.
CLEANER_VERSION: int = 3
