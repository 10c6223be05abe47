"""Turn the wikitext of a page into paragraphs. `cleaner.clean` runs the steps in order."""
