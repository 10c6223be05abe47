"""Extractive readers: training them, testing them, and answering with them."""
