"""The corpus format's tables. docs/corpus-format.md is the contract."""

from collections.abc import Sequence

import pyarrow as pa

OPTIONAL_COLUMNS = ("page",)  # a corpus in an older format lacks these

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
        "page": pa.int32(),
    }
)


def pairs(scores: Sequence[str]) -> pa.Schema:
    """Build the schema of the kept pairs, with a nullable field for each of the named scores."""
    return pa.schema(
        {
            "id": pa.string(),
            "title": pa.string(),
            "context": pa.string(),
            "question": pa.string(),
            "answers": pa.struct({"text": pa.list_(pa.string()), "answer_start": pa.list_(pa.int32())}),
            "paragraph_id": pa.string(),
            "document_id": pa.string(),
            "url": pa.string(),
            "page": pa.int32(),
            "scores": pa.struct(dict.fromkeys(scores, pa.float64())),
        }
    )


def rejected(scores: Sequence[str]) -> pa.Schema:
    """Build the schema of the rejected pairs, which adds the reason."""
    return pairs(scores).append(pa.field("reason", pa.string()))
