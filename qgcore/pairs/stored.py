"""Candidates to and from a corpus's tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa

from qgcore.corpus import schema
from qgcore.corpus.manifest import ShardEntry
from qgcore.corpus.shard_files import files_of
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.paragraph import Paragraph


def paragraphs_by_id(paragraphs: pa.Table) -> dict[str, Paragraph]:
    """Convert the rows of a `paragraphs` table, in their order."""
    return {row.pop("id"): Paragraph(**row) for row in paragraphs.to_pylist()}


def read_candidates(folder: str, shard: ShardEntry, paragraphs: Mapping[str, Paragraph]) -> dict[str, list[Candidate]]:
    """Read the kept and rejected candidates that a shard has for these paragraphs, by the paragraph's id."""
    candidates = defaultdict(list)
    for file in files_of(folder, [shard], "pairs", "rejected"):
        for row in file.read_rows(["paragraph_id", "question", "answers", "scores", "reason"]):
            paragraph_id = row["paragraph_id"]
            if paragraph_id in paragraphs:
                candidates[paragraph_id].append(Candidate.from_row(row, paragraphs[paragraph_id]))
    return candidates


def pair_tables(judged: Iterable[Candidate]) -> dict[str, pa.Table]:
    """Build the `pairs` and `rejected` tables from judged candidates."""
    scores = list(table.score_meanings())
    rows = [candidate.to_row(scores) for candidate in judged]
    return {
        "pairs": pa.Table.from_pylist([row for row in rows if "reason" not in row], schema.pairs(scores)),
        "rejected": pa.Table.from_pylist([row for row in rows if "reason" in row], schema.rejected(scores)),
    }
