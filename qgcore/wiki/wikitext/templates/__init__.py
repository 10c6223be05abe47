"""The inline templates of English Wikipedia, as the text that a reader sees."""
