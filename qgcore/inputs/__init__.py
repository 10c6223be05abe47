"""Finding, splitting and reading the inputs of a corpus: dumps, tables, documents and gold files."""
