"""Checking a corpus against its manifest and the format's promises, a shard at a time."""

import hashlib
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.corpus import schema
from qgcore.corpus.reading import read_manifest
from qgcore.errors import PivotQAError
from qgcore.storage import files

Row = dict[str, Any]


def verify(folder: str) -> dict[str, int]:
    """The rows of each table. The first fault is a PivotQAError that names its file."""
    manifest = read_manifest(folder)
    for table in schema.TABLES:
        listed = {shard[table]["path"] for shard in manifest["shards"] if table in shard}
        present = {f"{table}/{name}" for name in files.names_in(f"{folder}/{table}")}
        _require(listed <= present, f"{folder}/{min(listed - present, default='')}", "is missing")
        _require(present <= listed, f"{folder}/{min(present - listed, default='')}", "is not in the manifest")

    totals = dict.fromkeys(schema.TABLES, 0)
    reasons: Counter[str] = Counter()
    for shard in manifest["shards"]:
        texts, ids = {}, set()
        for table in filter(shard.__contains__, schema.TABLES):
            url = f"{folder}/{shard[table]['path']}"
            for row in _rows(url, shard[table], schema.TABLES[table]):
                _require(row["id"] not in ids, url, f"holds the id {row['id']} twice")
                ids.add(row["id"])
                if table == "paragraphs":
                    _require(row["id"] == schema.paragraph_id(row["text"]), url, f"has a wrong id, {row['id']}")
                    texts[row["id"]] = row["text"]
                else:
                    _check_pair(row, texts, url)
                    reasons[row.get("reason", "kept")] += 1
                totals[table] += 1

    counts, url = manifest["counts"], f"{folder}/manifest.json"
    _require(counts["paragraphs"]["kept"] == totals["paragraphs"], url, "miscounts the paragraphs")
    _require(Counter(counts.get("pairs", {})) == reasons, url, "miscounts the pairs")
    return {"shards": len(manifest["shards"]), **totals}


def _rows(url: str, entry: Row, expected: pa.Schema) -> list[Row]:
    data = files.read_bytes(url)
    _require(hashlib.sha256(data).hexdigest() == entry["sha256"], url, "does not match its checksum")
    table = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)
    _require(len(table) == entry["rows"], url, f"has {len(table)} rows, not {entry['rows']}")
    _require(table.schema.names == expected.names, url, "has other columns than the format's")
    for field in expected:  # releases may differ in which scores they store
        _require(field.name == "scores" or table[field.name].type == field.type, url, f"has a wrong {field.name} type")
    return table.to_pylist()


def _check_pair(row: Row, texts: dict[str, str], url: str) -> None:
    name, answers = f"pair {row['id']}", list(zip(row["answers"]["text"], row["answers"]["answer_start"], strict=False))
    _require(texts.get(row["paragraph_id"]) == row["context"], url, f"{name} is not of its paragraph")
    _require(len(answers) == 1, url, f"{name} has not one answer")
    ((text, start),) = answers
    end = start + len(text)
    _require(bool(text) and start >= 0 and row["context"][start:end] == text, url, f"{name} has a wrong offset")
    _require(
        row["id"] == schema.pair_id(row["paragraph_id"], start, end, row["question"]), url, f"{name} has a wrong id"
    )


def _require(holds: bool, url: str, fault: str) -> None:
    if not holds:
        raise PivotQAError(f"{url}: {fault}")
