"""Rows of a corpus as the bytes of each format, a piece at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from qgcore.datasets import review
from qgcore.datasets.squad import question_from_row
from qgcore.storage import files

Rows = Iterable[dict[str, Any]]
Layout = Callable[[Rows], Iterable[bytes]]


def squad(rows: Rows, version2: bool = False) -> Iterator[bytes]:
    yield b'{"version": "%s", "data": [' % (b"v2.0" if version2 else b"1.1")
    for index, ((_, title), document) in enumerate(groupby(rows, lambda row: (row["document_id"], row["title"]))):
        yield f'{"," if index else ""}\n{{"title": {json.dumps(title)}, "paragraphs": ['.encode()
        for position, (context, own) in enumerate(groupby(document, lambda row: row["context"])):
            qas = [
                {
                    "id": q.id,
                    "question": q.text,
                    "answers": [{"text": a.text, "answer_start": a.start} for a in q.answers],
                    **({"is_impossible": not q.answers} if version2 else {}),
                }
                for q in map(question_from_row, own)
            ]
            yield f"{', ' if position else ''}{json.dumps({'context': context, 'qas': qas})}".encode()
        yield b"]}"
    yield b"\n]}\n"


def json_lines(rows: Rows) -> Iterator[bytes]:
    return (files.json_bytes(row, indent=None) for row in rows)


def beir_passage(row: dict[str, Any]) -> dict[str, Any]:
    metadata = {name: row[name] for name in ("document_id", "url")}
    return {"_id": row["id"], "title": row["title"], "text": row["text"], "metadata": metadata}


def beir_queries(rows: Rows) -> Iterator[bytes]:
    return json_lines(
        {"_id": r["id"], "text": r["question"], "metadata": {"answers": r["answers"]["text"]}} for r in rows
    )


def beir_qrels(rows: Rows) -> Iterator[bytes]:
    yield b"query-id\tcorpus-id\tscore\n"
    yield from (f"{row['id']}\t{row['paragraph_id']}\t1\n".encode() for row in rows)


# The layout of the file that holds a format's pairs.
BY_FORMAT: dict[str, Layout] = {
    "squad": squad,
    "jsonl": json_lines,
    "beir": beir_qrels,
    "csv": review.sheet,
    "sentence-transformers": json_lines,
}
