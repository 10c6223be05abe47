"""Checking a corpus against its manifest and the format's promises, a shard at a time."""

import math
from collections import Counter, defaultdict
from typing import Any

from qgcore.corpus import ids, schema, teacher_spans
from qgcore.corpus.manifest import MANIFEST, TABLES, Manifest, ShardEntry, read_manifest
from qgcore.corpus.shard_files import DamagedShard, ShardFile, files_of
from qgcore.errors import PivotQAError
from qgcore.paragraph import Span
from qgcore.storage import files

_SCHEMAS = {"paragraphs": schema.PARAGRAPHS, "pairs": schema.pairs([]), "rejected": schema.rejected([])}


def verify(folder: str) -> dict[str, int]:
    """Check a corpus, and count its shards and each table's rows. The first fault is an error that names its file."""
    manifest = read_manifest(folder)
    manifest_url = f"{folder}/{MANIFEST}"
    counts = manifest["counts"]
    listed = {file.url for file in files_of(folder, manifest["shards"])}
    present = {f"{folder}/{table}/{name}" for table in TABLES for name in files.list_names(f"{folder}/{table}")}
    _require(present <= listed, min(present - listed, default=""), "is not in the manifest")

    reasons: Counter[str] = Counter()
    coverage: Counter[str] = Counter()
    for shard in manifest["shards"]:
        shard_reasons, shard_coverage = _check_shard(folder, shard, allow_unanswerable="unanswerable" in counts)
        reasons += shard_reasons
        coverage += shard_coverage
    imbalance = first_imbalance(manifest)
    if imbalance:
        raise PivotQAError(f"{manifest_url}: {imbalance}")
    _require(Counter(counts.get("pairs", {})) == reasons, manifest_url, "miscounts the pairs by reason")
    if "generation" in manifest["recipe"]:
        is_right = Counter(counts.get("coverage", {})) == coverage
        _require(is_right, manifest_url, "miscounts the paragraphs that gave pairs")
    return {"shards": len(manifest["shards"]), **_count_rows(manifest)}


def first_imbalance(manifest: Manifest) -> str | None:
    """Describe the first sum that a manifest's counts do not keep. A job checks this before it finishes."""
    counts = defaultdict(Counter[str], {group: Counter(reasons) for group, reasons in manifest["counts"].items()})
    paragraphs = counts["paragraphs"]
    pairs = counts["pairs"]
    rows = _count_rows(manifest)
    sums = [
        ("paragraphs", paragraphs["kept"], rows["paragraphs"], "in its shards"),
        ("pairs", pairs["kept"], rows["pairs"], "in its shards"),
        ("rejected pairs", pairs.total() - pairs["kept"], rows["rejected"], "in its shards"),
        ("paragraphs", paragraphs.total(), manifest["paragraphs_read"], "read from the input"),
    ]
    if "generation" in manifest["recipe"]:
        sums.append(("coverage", counts["coverage"].total(), paragraphs["kept"], "paragraphs"))
    if counts["reuse"]:
        sums.append(("reuse", counts["reuse"]["new"] + counts["reuse"]["reused"], paragraphs["kept"], "paragraphs"))
    if counts["questions"]:
        made_by_rules = counts["unanswerable"]["kept"] + counts["unanswerable"]["answerable"]
        sums.append(("given questions", counts["questions"]["usable"], pairs.total() - made_by_rules, "candidates"))
    for subject, counted, actual, source in sums:
        if counted != actual:
            return f"miscounts the {subject} ({counted:,} counted, {actual:,} {source})"
    return None


def _count_rows(manifest: Manifest) -> dict[str, int]:
    return {table: sum(shard[table]["rows"] for shard in manifest["shards"] if table in shard) for table in TABLES}


def _check_shard(folder: str, shard: ShardEntry, *, allow_unanswerable: bool) -> tuple[Counter[str], Counter[str]]:
    """Check a shard's rows, and count its pairs by reason and its paragraphs by outcome."""
    texts: dict[str, str] = {}
    outcomes: dict[str, str] = {}
    seen: set[str] = set()
    reasons: Counter[str] = Counter()
    copies: Counter[tuple[str, int, int, str]] = Counter()
    for table in TABLES:
        for file in files_of(folder, [shard], table):
            for row in _read_checked_rows(file, table):
                _require(row["id"] not in seen, file.url, f"holds the id {row['id']} twice")
                seen.add(row["id"])
                if table == "paragraphs":
                    _require(row["id"] == ids.paragraph_id(row["text"]), file.url, f"has a wrong id, {row['id']}")
                    texts[row["id"]] = row["text"]
                else:
                    span = _check_pair(row, texts, file.url, allow_unanswerable=allow_unanswerable)
                    pair = (row["paragraph_id"], *span, row["question"])
                    expected_id = ids.pair_id(*pair, copies[pair])
                    _require(row["id"] == expected_id, file.url, f"pair {row['id']} has a wrong id")
                    copies[pair] += 1
                    reasons[row.get("reason", "kept")] += 1
                    outcomes.setdefault(row["paragraph_id"], "with_pairs" if table == "pairs" else "all_rejected")
    outcomes |= dict.fromkeys(shard.get("failed", ()), "failed")
    return reasons, Counter(outcomes.get(id_, "no_pivot") for id_ in texts)


def _read_checked_rows(file: ShardFile, table_name: str) -> list[dict[str, Any]]:
    """Read a file's rows, once its checksum, length and schema have passed."""
    try:
        table = file.read()
    except DamagedShard as damage:  # here it is the check's finding, and not bad input
        raise PivotQAError(str(damage)) from damage
    _require(len(table) == file.rows, file.url, f"has {len(table)} rows, not {file.rows}")
    names = table.schema.names
    fields = [
        field for field in _SCHEMAS[table_name] if field.name in names or field.name not in schema.OPTIONAL_COLUMNS
    ]
    _require(names == [field.name for field in fields], file.url, "has other columns than the format's")
    for field in fields:
        if field.name != "scores":  # releases store different scores
            _require(table[field.name].type == field.type, file.url, f"has a wrong {field.name} type")
    return table.to_pylist()


def _check_pair(row: dict[str, Any], texts: dict[str, str], url: str, *, allow_unanswerable: bool) -> Span:
    """Check a pair's context, answers and label, and return the span of its first answer."""
    name = f"pair {row['id']}"
    _require(texts.get(row["paragraph_id"]) == row["context"], url, f"{name} is not of its paragraph")
    answers = row["answers"]["text"]
    starts = row["answers"]["answer_start"]
    has_answers = len(answers) == len(starts) and (bool(answers) or allow_unanswerable or "reason" in row)
    _require(has_answers, url, f"{name} has not one answer")
    for text, start in zip(answers, starts, strict=True):
        is_at_offset = bool(text) and start >= 0 and row["context"].startswith(text, start)
        _require(is_at_offset, url, f"{name} has a wrong offset")
    label = teacher_spans.from_row(row)
    if label:
        is_within = all(0 <= span.start < span.end <= len(row["context"]) for span in label)
        is_distribution = math.isclose(sum(span.probability for span in label), 1, abs_tol=1e-3)
        _require(is_within and is_distribution, url, f"{name} has wrong {teacher_spans.COLUMN}")
    return (starts[0], starts[0] + len(answers[0])) if answers else (0, 0)


def _require(condition: bool, url: str, fault: str) -> None:
    if not condition:
        raise PivotQAError(f"{url}: {fault}")
