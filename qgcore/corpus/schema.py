"""The corpus format: its tables and ids. docs/corpus-format.md is the contract."""

import hashlib

import pyarrow as pa

FORMAT_VERSION = 1

PARAGRAPHS = pa.schema(
    {
        "id": pa.string(),
        "title": pa.string(),
        "text": pa.string(),
        "section": pa.string(),
        "position": pa.int32(),
        "document_id": pa.string(),
        "revision_id": pa.int64(),
        "url": pa.string(),
    }
)
SCORES = ("pivot", "question", "round_trip", "reader_confidence", "standalone")
PAIRS = pa.schema(
    {
        "id": pa.string(),
        "title": pa.string(),
        "context": pa.string(),
        "question": pa.string(),
        "answers": pa.struct({"text": pa.list_(pa.string()), "answer_start": pa.list_(pa.int32())}),
        "paragraph_id": pa.string(),
        "document_id": pa.string(),
        "url": pa.string(),
        "scores": pa.struct(dict.fromkeys(SCORES, pa.float64())),
    }
)
REJECTED = PAIRS.append(pa.field("reason", pa.string()))
TABLES = {"paragraphs": PARAGRAPHS, "pairs": PAIRS, "rejected": REJECTED}


def paragraph_id(text: str) -> str:
    return _digest(text)


def pair_id(paragraph: str, start: int, end: int, question: str) -> str:
    return _digest(f"{paragraph}:{start}:{end}:{question}")


def sample_rank(seed: int, paragraph: str) -> int:
    """`--sample N` takes the N lowest."""
    return int(_digest(f"{seed}:{paragraph}")[:16], 16)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
