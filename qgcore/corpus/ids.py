"""The ids of paragraphs and pairs. They depend on content alone, so they hold from one corpus to the next."""

import hashlib


def paragraph_id(text: str) -> str:
    """Compute a paragraph's id from its text."""
    return _digest(text)


def pair_id(paragraph: str, start: int, end: int, question: str, repeat: int = 0) -> str:
    """Compute a pair's id from its paragraph's id, its answer's span and its question.

    A gold file may hold the same pair several times. `repeat` counts the copies before this one.
    """
    prefix = f"{repeat}:" if repeat else ""
    return _digest(f"{prefix}{paragraph}:{start}:{end}:{question}")


def sample_rank(seed: int, id_: str) -> int:
    """Give an id its place in a seeded random order. A sample of N rows takes the N lowest ranks."""
    return int(_digest(f"{seed}:{id_}")[:16], 16)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
