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
    """From a `paragraphs` table, in its order."""
    return {row.pop("id"): Paragraph(**row) for row in paragraphs.to_pylist()}


def read_candidates(folder: str, shard: ShardEntry, paragraphs: Mapping[str, Paragraph]) -> dict[str, list[Candidate]]:
    """Those that a shard has for these paragraphs, kept or not, by the paragraph's id."""
    found = defaultdict(list)
    for file in files_of(folder, [shard], "pairs", "rejected"):
        for row in file.read_rows(["paragraph_id", "question", "answers", "scores", "reason"]):
            if paragraph := paragraphs.get(row["paragraph_id"]):
                found[row["paragraph_id"]].append(Candidate.from_row(row, paragraph))
    return found


def pair_tables(judged: Iterable[Candidate]) -> dict[str, pa.Table]:
    """The `pairs` and `rejected` tables."""
    scores = list(table.score_meanings())
    rows = [candidate.to_row(scores) for candidate in judged]
    return {
        "pairs": pa.Table.from_pylist([row for row in rows if "reason" not in row], schema.pairs(scores)),
        "rejected": pa.Table.from_pylist([row for row in rows if "reason" in row], schema.rejected(scores)),
    }
