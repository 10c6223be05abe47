"""Candidates to and from a corpus's tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from qgcore.corpus import schema, teacher_spans
from qgcore.corpus.manifest import FOR_TRAINING, Manifest, ShardEntry
from qgcore.corpus.shard_files import files_of
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.writer import has_given_answers
from qgcore.paragraph import Paragraph


def paragraphs_by_id(paragraphs: pa.Table) -> dict[str, Paragraph]:
    """Convert the rows of a `paragraphs` table, in their order."""
    return {row.pop("id"): Paragraph(**row) for row in paragraphs.to_pylist()}


def read_candidates(folder: str, shard: ShardEntry, paragraphs: Mapping[str, Paragraph]) -> dict[str, list[Candidate]]:
    """Read the kept and rejected candidates that a shard has for these paragraphs, by the paragraph's id."""
    candidates = defaultdict(list)
    for file in files_of(folder, [shard], "pairs", "rejected"):
        for row in file.read_rows(["paragraph_id", "question", "answers", "scores", teacher_spans.COLUMN, "reason"]):
            paragraph_id = row["paragraph_id"]
            if paragraph_id in paragraphs:
                candidates[paragraph_id].append(Candidate.from_row(row, paragraphs[paragraph_id]))
    return candidates


def takes_teacher_answers(manifest: Manifest) -> bool:
    """Tell whether an export gives the teacher's answers: the corpus is for training, and the user gave no answers."""
    return manifest.get("purpose") == FOR_TRAINING and not has_given_answers(manifest["recipe"]["generation"])


def with_teacher_answer(row: dict[str, Any]) -> dict[str, Any]:
    """Return a pair's row with the teacher's likeliest span as its answer, if it has a label. Its id stays."""
    label = teacher_spans.from_row(row)
    if not label:
        return row
    start, end, _ = label[0]
    return row | {"answers": {"text": [row["context"][start:end]], "answer_start": [start]}}


def pair_tables(judged: Iterable[Candidate]) -> dict[str, pa.Table]:
    """Build the `pairs` and `rejected` tables from judged candidates."""
    scores = list(table.score_meanings())
    rows = [candidate.to_row(scores) for candidate in judged]
    return {
        "pairs": pa.Table.from_pylist([row for row in rows if "reason" not in row], schema.pairs(scores)),
        "rejected": pa.Table.from_pylist([row for row in rows if "reason" in row], schema.rejected(scores)),
    }
