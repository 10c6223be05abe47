"""Checking a corpus against its manifest and the format's promises, a shard at a time."""

from collections import Counter
from typing import Any

from qgcore.corpus import ids, schema
from qgcore.corpus.balance import imbalances
from qgcore.corpus.manifest import MANIFEST, TABLES, ShardEntry, read_manifest
from qgcore.corpus.shard_files import DamagedShard, ShardFile, files_of
from qgcore.errors import PivotQAError
from qgcore.storage import files

_SCHEMAS = {"paragraphs": schema.PARAGRAPHS, "pairs": schema.pairs([]), "rejected": schema.rejected([])}


def verify(folder: str) -> dict[str, int]:
    """The rows of each table. The first fault is a PivotQAError that names its file."""
    manifest, url = read_manifest(folder), f"{folder}/{MANIFEST}"
    listed = {file.url for file in files_of(folder, manifest["shards"])}
    present = {f"{folder}/{table}/{name}" for table in TABLES for name in files.list_names(f"{folder}/{table}")}
    _require(present <= listed, min(present - listed, default=""), "is not in the manifest")

    reasons: Counter[str] = Counter()
    coverage: Counter[str] = Counter()
    for shard in manifest["shards"]:
        _check_shard(folder, shard, manifest["format_version"], reasons, coverage)
    for imbalance in imbalances(manifest):
        raise PivotQAError(f"{url}: {imbalance}")
    counts = manifest["counts"]
    _require(Counter(counts.get("pairs", {})) == reasons, url, "miscounts the pairs by reason")
    if "generation" in manifest["recipe"]:
        _require(Counter(counts.get("coverage", {})) == coverage, url, "miscounts the paragraphs that gave pairs")
    rows = {table: sum(file.rows for file in files_of(folder, manifest["shards"], table)) for table in TABLES}
    return {"shards": len(manifest["shards"]), **rows}


def _check_shard(folder: str, shard: ShardEntry, version: int, reasons: Counter[str], coverage: Counter[str]) -> None:
    """Adds its pairs to `reasons`, and its paragraphs to `coverage`."""
    texts, outcomes, seen = dict[str, str](), dict[str, str](), set[str]()
    for table in TABLES:
        for file in files_of(folder, [shard], table):
            for row in _rows(file, table):
                _require(row["id"] not in seen, file.url, f"holds the id {row['id']} twice")
                seen.add(row["id"])
                if table == "paragraphs":
                    _require(row["id"] == ids.paragraph_id(row["text"]), file.url, f"has a wrong id, {row['id']}")
                    texts[row["id"]] = row["text"]
                else:
                    _check_pair(row, texts, file.url, version)
                    reasons[row.get("reason", "kept")] += 1
                    outcomes.setdefault(row["paragraph_id"], "with_pairs" if table == "pairs" else "all_rejected")
    outcomes |= dict.fromkeys(shard.get("failed", ()), "failed")
    coverage.update(outcomes.get(id_, "no_pivot") for id_ in texts)


def _rows(file: ShardFile, name: str) -> list[dict[str, Any]]:
    try:
        table, expected = file.read(), _SCHEMAS[name]
    except DamagedShard as damage:  # here it is the finding, and no bad input
        raise PivotQAError(str(damage)) from damage
    _require(len(table) == file.rows, file.url, f"has {len(table)} rows, not {file.rows}")
    _require(table.schema.names == expected.names, file.url, "has other columns than the format's")
    for field in expected:
        right = field.name == "scores" or table[field.name].type == field.type  # releases store different scores
        _require(right, file.url, f"has a wrong {field.name} type")
    return table.to_pylist()


def _check_pair(row: dict[str, Any], texts: dict[str, str], url: str, version: int) -> None:
    name, answers = f"pair {row['id']}", list(zip(row["answers"]["text"], row["answers"]["answer_start"], strict=False))
    _require(texts.get(row["paragraph_id"]) == row["context"], url, f"{name} is not of its paragraph")
    _require(len(answers) == 1 or (version > 1 and not any(row["answers"].values())), url, f"{name} has not one answer")
    start = end = 0
    for text, start in answers:
        end = start + len(text)
        _require(bool(text) and start >= 0 and row["context"][start:end] == text, url, f"{name} has a wrong offset")
    _require(row["id"] == ids.pair_id(row["paragraph_id"], start, end, row["question"]), url, f"{name} has a wrong id")


def _require(holds: bool, url: str, fault: str) -> None:
    if not holds:
        raise PivotQAError(f"{url}: {fault}")
