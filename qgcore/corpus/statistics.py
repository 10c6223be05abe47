"""What a corpus's pairs are like, from a sample of bounded size."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import nsmallest
from statistics import fmean
from typing import Any, TypeVar

from qgcore.corpus import ids
from qgcore.corpus.manifest import Manifest
from qgcore.corpus.shard_files import files_of
from qgcore.datasets.squad import Question
from qgcore.metrics import kinds
from qgcore.text import words

MOST_SHARDS, MOST_PAIRS = 32, 5000

Item = TypeVar("Item")

_QUALITY_THRESHOLDS = (0, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9)
_QUESTION_WORDS = {"up to 6": 6, "7 to 9": 9, "10 to 12": 12, "13 to 16": 16, "17 or more": 1e9}
_ANSWER_WORDS = {"1": 1, "2": 2, "3 to 4": 4, "5 to 8": 8, "9 or more": 1e9}
_OVERLAP = {"up to 40%": 0.4, "to 55%": 0.55, "to 70%": 0.7, "to 85%": 0.85, "over 85%": 1}


def sample(folder: str, manifest: Manifest, table: str, count: int = MOST_PAIRS) -> list[dict[str, Any]]:
    """A fixed sample, in random order, from evenly spaced shards."""
    rows = (row for file in _spaced(files_of(folder, manifest["shards"], table)) for row in file.read_rows())
    return nsmallest(count, rows, key=lambda row: ids.sample_rank(0, row["id"]))


def quality_trade_off(folder: str, manifest: Manifest) -> list[dict[str, float]]:
    """At each threshold, the expected share of good pairs and the number kept, from evenly spaced shards."""
    shards = _spaced(manifest["shards"])
    rows = (
        row for file in files_of(folder, shards, "pairs", "rejected") for row in file.read_rows(["scores", "reason"])
    )
    scores = [row["scores"].get("quality") for row in rows if row.get("reason", "quality") == "quality"]
    paragraphs, table = sum(shard["paragraphs"]["rows"] for shard in shards), []
    for threshold in sorted({*_QUALITY_THRESHOLDS, manifest["recipe"]["selection"]["min_quality"]}):
        if kept := [score for score in scores if score is not None and score >= threshold]:
            a_paragraph = len(kept) / paragraphs
            pairs = round(a_paragraph * manifest["counts"]["paragraphs"]["kept"])
            table.append({"threshold": threshold, "precision": fmean(kept), "pairs": pairs, "a_paragraph": a_paragraph})
    return table


def _spaced(items: Sequence[Item]) -> list[Item]:
    return [items[at] for at in sorted({at * len(items) // MOST_SHARDS for at in range(MOST_SHARDS)})] if items else []


def profile(questions: Sequence[Question]) -> dict[str, dict[str, float]]:
    """Each measure's shares, in percent."""
    asked, answers = [words(q.text) for q in questions], [q.answers[0].text for q in questions]
    overlaps = [
        len(set(own) & set(words(q.context))) / max(1, len(set(own))) for own, q in zip(asked, questions, strict=True)
    ]
    mix = kinds.mix([question.text for question in questions], answers)
    return {
        "Question types": mix["question_types"],
        "Answer types": mix["answer_types"],
        "Words in the question": _histogram(list(map(len, asked)), _QUESTION_WORDS),
        "Words in the answer": _histogram([len(answer.split()) for answer in answers], _ANSWER_WORDS),
        "Question's words found in the paragraph": _histogram(overlaps, _OVERLAP),
    }


def _histogram(values: Sequence[float], highest: dict[str, Any]) -> dict[str, float]:
    names, edges = tuple(highest), list(highest.values())
    return kinds.shares((names[bisect_left(edges, value)] for value in values), names)
