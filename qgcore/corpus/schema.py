"""The corpus format's tables. docs/corpus-format.md is the contract."""

from collections.abc import Sequence

import pyarrow as pa

from qgcore.corpus import teacher_spans

OPTIONAL_COLUMNS = ("page", teacher_spans.COLUMN)  # a corpus in an older format lacks these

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

_WEIGHTED_SPAN = pa.struct({"start": pa.int32(), "end": pa.int32(), "probability": pa.float32()})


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
            teacher_spans.COLUMN: pa.list_(_WEIGHTED_SPAN),
        }
    )


def rejected(scores: Sequence[str]) -> pa.Schema:
    """Build the schema of the rejected pairs, which adds the reason."""
    return pairs(scores).append(pa.field("reason", pa.string()))
