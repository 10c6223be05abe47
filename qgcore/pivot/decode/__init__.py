"""Choosing pivots and writing their questions."""
