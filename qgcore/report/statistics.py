"""What a corpus's rows are like, from a sample of bounded size."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from heapq import nsmallest
from math import inf
from statistics import fmean
from typing import Any, TypeVar

from qgcore.corpus import ids
from qgcore.corpus.manifest import Manifest
from qgcore.corpus.shard_files import files_of
from qgcore.datasets.squad import Question
from qgcore.metrics.copying import mix, shares
from qgcore.text import words

MAX_SHARDS = 32
MAX_PAIRS = 5000

Item = TypeVar("Item")

_QUALITY_THRESHOLDS = (0, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9)
# Each histogram's bins, with their upper edges.
_QUESTION_WORDS = {"up to 6": 6, "7 to 9": 9, "10 to 12": 12, "13 to 16": 16, "17 or more": inf}
_ANSWER_WORDS = {"1": 1, "2": 2, "3 to 4": 4, "5 to 8": 8, "9 or more": inf}
_OVERLAP = {"up to 40%": 0.4, "to 55%": 0.55, "to 70%": 0.7, "to 85%": 0.85, "over 85%": 1}


def sample_rows(folder: str, manifest: Manifest, table: str, count: int = MAX_PAIRS) -> list[dict[str, Any]]:
    """Draw a fixed sample of a table's rows from evenly spaced shards, in random order."""
    rows = (row for file in _evenly_spaced(files_of(folder, manifest["shards"], table)) for row in file.read_rows())
    return nsmallest(count, rows, key=lambda row: ids.sample_rank(0, row["id"]))


def sample_passages(
    folder: str, manifest: Manifest, document_ids: Collection[str], count: int
) -> dict[str, list[dict[str, Any]]]:
    """Pick up to `count` passages from all over each of some documents, as far as evenly spaced shards hold them."""
    if not document_ids:
        return {}
    passages: dict[str, list[dict[str, Any]]] = {document_id: [] for document_id in document_ids}
    for file in _evenly_spaced(files_of(folder, manifest["shards"], "paragraphs")):
        table = file.read(["document_id", "text", "page"])
        indexes = [index for index, id_ in enumerate(table["document_id"].to_pylist()) if id_ in passages]
        for row in table.take(indexes).to_pylist() if indexes else ():
            passages[row["document_id"]].append(row)
    return {document_id: _evenly_spaced(rows, count) for document_id, rows in passages.items()}


def quality_trade_off(folder: str, manifest: Manifest) -> list[dict[str, float]]:
    """Estimate, for several quality thresholds, the share of good pairs and the number that would be kept."""
    shards = _evenly_spaced(manifest["shards"])
    scores = [
        row["scores"].get("quality")
        for file in files_of(folder, shards, "pairs", "rejected")
        for row in file.read_rows(["scores", "reason"])
        if row.get("reason") in (None, "quality")
    ]
    paragraphs = sum(shard["paragraphs"]["rows"] for shard in shards)
    table = []
    for threshold in sorted({*_QUALITY_THRESHOLDS, manifest["recipe"]["selection"]["min_quality"]}):
        kept = [score for score in scores if score is not None and score >= threshold]
        if kept:
            per_paragraph = len(kept) / paragraphs
            pairs = round(per_paragraph * manifest["counts"]["paragraphs"]["kept"])
            table.append(
                {"threshold": threshold, "precision": fmean(kept), "pairs": pairs, "per_paragraph": per_paragraph}
            )
    return table


def profile(questions: Sequence[Question]) -> dict[str, dict[str, float]]:
    """Describe answerable questions by their types, lengths and overlap with the paragraph, in percent."""
    question_words = [words(question.text) for question in questions]
    answers = [question.answers[0].text for question in questions]
    overlaps = [
        len(set(tokens) & set(words(question.context))) / max(1, len(set(tokens)))
        for tokens, question in zip(question_words, questions, strict=True)
    ]
    types = mix([question.text for question in questions], answers)
    return {
        "Question types": types["question_types"],
        "Answer types": types["answer_types"],
        "Words in the question": _histogram(list(map(len, question_words)), _QUESTION_WORDS),
        "Words in the answer": _histogram([len(answer.split()) for answer in answers], _ANSWER_WORDS),
        "Question's words found in the paragraph": _histogram(overlaps, _OVERLAP),
    }


def _evenly_spaced(items: Sequence[Item], count: int = MAX_SHARDS) -> list[Item]:
    count = min(count, len(items))
    return [items[step * len(items) // count] for step in range(count)]


def _histogram(values: Sequence[float], upper_edges: Mapping[str, float]) -> dict[str, float]:
    names = tuple(upper_edges)
    edges = list(upper_edges.values())
    return shares((names[bisect_left(edges, value)] for value in values), names)
