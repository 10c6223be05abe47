"""python labels/queries.py FOLDER OUTPUT: the texts of the search queries that the gate's labels give by id."""

import hashlib
import sys
from pathlib import Path

from qgcore.storage import files, text_files

SOURCES = {
    "wellformedness.jsonl.xz": ["query"],
    "cast-rewrites.jsonl": ["raw", "rewrite"],
    "nq-unanswerable.jsonl": ["query"],
}


def query_id(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]


def main(folder: str, output: str) -> None:
    """Write the queries, with the test part's in a file of their own so that they are no part of the TF-IDF corpus."""
    texts = [
        row[key]
        for name, keys in SOURCES.items()
        for _, row in text_files.read_json_lines(f"{folder}/{name}")
        for key in keys
    ]
    tested = {
        row.get("query_id") for _, row in text_files.read_json_lines(str(Path(__file__).parent / "gate-test.jsonl"))
    }
    rows = [{"query_id": query_id(text), "query": text} for text in dict.fromkeys(texts) if text.strip()]
    files.write_json_lines(f"{output}/train-queries.jsonl", (row for row in rows if row["query_id"] not in tested))
    files.write_json_lines(f"{output}/test-queries.jsonl", (row for row in rows if row["query_id"] in tested))


if __name__ == "__main__":
    main(*sys.argv[1:])
