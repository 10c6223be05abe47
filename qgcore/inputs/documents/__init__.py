"""Read documents: each format's reader turns a file into blocks, and `paragraphs` turns the blocks into passages."""
