"""Keyword search over a collection of passages, and the usual measures of how well it ranks them."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from qgcore.export.formats import Row
from qgcore.metrics.copying import content_words

MAX_PASSAGES = 1_000_000  # an index holds its passages in memory
RECALL_DEPTHS = (1, 10, 100)
NDCG_DEPTH = 10

# Anserini's parameters, which BEIR's baseline uses.
_K1 = 0.9
_B = 0.4


class BM25Index:
    """Passages, which are found by the content words of their titles and texts, and named by their position."""

    def __init__(self, passages: Iterable[Row]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        self.ids: list[str] = []
        self.texts: list[str] = []
        self.documents: list[str] = []
        vocabulary = {"": 0}
        terms = []
        for passage in passages:
            self.ids.append(passage["id"])
            self.texts.append(passage["text"])
            self.documents.append(passage["document_id"])
            passage_words = content_words(f"{passage['title']} {passage['text']}") or [""]  # bm25s needs a length
            terms.append([vocabulary.setdefault(word, len(vocabulary)) for word in passage_words])
        self._model = bm25s.BM25(k1=_K1, b=_B, csc_backend="scipy")
        self._model.index((terms or [[0]], vocabulary), show_progress=False)

    def search(self, question: str, depth: int) -> list[int]:
        """Rank up to `depth` of the passages that share a word with a question. A tie goes to the earlier one.

        bm25s's own `retrieve` is ten times slower on 40,000 passages, since it also ranks all those that score 0.
        """
        scores = self._model.get_scores_from_ids(self._model.get_tokens_ids(content_words(question)))
        matches = np.flatnonzero(scores > 0)
        scores = scores[matches]
        if len(scores) > depth:
            is_high = scores >= np.partition(scores, -depth)[-depth]
            matches = matches[is_high]
            scores = scores[is_high]
        return matches[np.argsort(-scores, kind="stable")[:depth]].tolist()


class Baseline:
    """BM25's mean recall and nDCG over some queries, which tell how much is left for a retriever to gain."""

    def __init__(self, index: BM25Index) -> None:
        self._index = index
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._queries = 0

    def add(self, question: str, relevant: Collection[str]) -> None:
        """Search for one more query, and score the result."""
        ranked = [self._index.ids[passage] for passage in self._index.search(question, max(RECALL_DEPTHS))]
        for name, value in ranking_measures(ranked, relevant).items():
            self._totals[name] += value
        self._queries += 1

    def means(self) -> dict[str, float]:
        return {name: total / self._queries for name, total in self._totals.items()}


def ranking_measures(ranked: Sequence[str], relevant: Collection[str]) -> dict[str, float]:
    """Compute one query's recall and nDCG from 0 to 1, as trec_eval does where every relevant passage has grade 1."""
    ranks = [rank for rank, passage in enumerate(ranked, 1) if passage in relevant]
    measures = {f"recall@{depth}": sum(rank <= depth for rank in ranks) / len(relevant) for depth in RECALL_DEPTHS}
    ideal = _discounted_gain(range(1, len(relevant) + 1))
    return measures | {f"ndcg@{NDCG_DEPTH}": _discounted_gain(ranks) / ideal}


def _discounted_gain(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks if rank <= NDCG_DEPTH)
