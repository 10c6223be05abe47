"""Measures as pure functions: EM and F1, BLEU and ROUGE, the bootstrap."""
