"""The ids of paragraphs and pairs. They depend on content alone, so they hold from one corpus to the next."""

import hashlib


def paragraph_id(text: str) -> str:
    return _digest(text)


def pair_id(paragraph: str, start: int, end: int, question: str) -> str:
    return _digest(f"{paragraph}:{start}:{end}:{question}")


def sample_rank(seed: int, id_: str) -> int:
    """`--sample N` takes the N lowest."""
    return int(_digest(f"{seed}:{id_}")[:16], 16)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
