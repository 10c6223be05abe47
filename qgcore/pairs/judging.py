"""Sorting scored candidates into kept and rejected. It needs no model, so stored ones can be judged again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from qgcore.build.settings import GenerateSettings
from qgcore.corpus import schema
from qgcore.pairs import filters
from qgcore.storage.parquet import read_rows
from qgcore.tally import Tally

Row = dict[str, Any]


def draft_of(candidate: Row) -> filters.Draft:
    """Of a row whose `reason` is "cut_off" if its question was."""
    finished, scores = candidate.get("reason") != "cut_off", candidate["scores"]
    judged_by = scores.get("round_trip"), scores.get("standalone"), scores["question"]
    return filters.Draft(candidate["question"], candidate["answers"]["text"][0], finished, *judged_by)


def judged(candidates: Iterable[Row], settings: GenerateSettings) -> list[Row]:
    """One paragraph's candidates, in the order of their answers, each with its `reason` or None."""
    ranked = sorted(candidates, key=lambda row: (-row["scores"]["pivot"], row["answers"]["answer_start"]))
    reasons = filters.judge(list(map(draft_of, ranked)), settings)
    rows = ({**row, "reason": reason} for row, reason in zip(ranked, reasons, strict=True))
    return sorted(rows, key=lambda row: row["answers"]["answer_start"])


def pair_tables(paragraphs: Iterable[list[Row]], settings: GenerateSettings, tally: Tally) -> dict[str, pa.Table]:
    """The `pairs` and `rejected` tables, from each paragraph's candidates."""
    rows: list[Row] = []
    for candidates in paragraphs:
        rows += (own := judged(candidates, settings))
        tally.add(
            "coverage", "no_pivot" if not own else "all_rejected" if all(r["reason"] for r in own) else "with_pairs"
        )
    for row in rows:
        tally.add("pairs", row["reason"] or "kept")
    return {
        "pairs": pa.Table.from_pylist([row for row in rows if not row["reason"]], schema.PAIRS),
        "rejected": pa.Table.from_pylist([row for row in rows if row["reason"]], schema.REJECTED),
    }


def stored_candidates(folder: str, shard: Row) -> dict[str, list[Row]]:
    """Those of one of a manifest's shards, kept or not, by their paragraph's id."""
    found = defaultdict(list)
    for table in filter(shard.__contains__, ("pairs", "rejected")):
        for row in read_rows(f"{folder}/{shard[table]['path']}"):
            found[row["paragraph_id"]].append(row)
    return found


def provenance(paragraph: Row) -> Row:
    """What a pair says of its paragraph."""
    shared = {name: paragraph[name] for name in ("title", "document_id", "url")}
    return {"context": paragraph["text"], "paragraph_id": paragraph["id"], **shared}
