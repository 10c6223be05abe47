"""The paper's Table 2, and the features that go past it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import simplemma

from qgcore.datasets.queries import Query
from qgcore.gate import wording
from qgcore.gate.vectors import Embedder
from qgcore.text import words

QUESTION_WORDS = ("what", "when", "where", "why", "who", "how")
TOP_PASSAGES = 9


def lemmas(text: str) -> list[str]:
    return list(map(_lemma, words(text)))


@lru_cache(maxsize=100_000)
def _lemma(word: str) -> str:
    return simplemma.lemmatize(word, lang="en").casefold()


def ngrams(found: Sequence[str]) -> list[str]:
    """Of two and of three words."""
    return list(map(" ".join, [*pairwise(found), *zip(found, found[1:], found[2:], strict=False)]))


@dataclass(frozen=True)
class Frequencies:
    """In how many queries of a corpus each lemma and n-gram occurs."""

    queries: int
    counts: dict[str, int]

    @classmethod
    def of(cls, corpus: Iterable[str]) -> "Frequencies":
        """A term of one query counts as unseen. Otherwise only the corpus's own queries would lack unseen terms."""
        queries = list(map(lemmas, set(corpus)))
        counts = Counter(term for found in queries for term in {*found, *ngrams(found)})
        return cls(len(queries), {term: count for term, count in sorted(counts.items()) if count > 1})

    def idf(self, term: str) -> float:
        return math.log((1 + self.queries) / (1 + self.counts.get(term, 0))) + 1

    def mean_tf_idf(self, terms: Sequence[str]) -> float:
        """With scikit-learn's smoothing, and at unit length."""
        weights = [count * self.idf(term) for term, count in Counter(terms).items()]
        return sum(weights) / math.hypot(*weights) / len(weights) if weights else 0.0


def passage_share(found: Sequence[str], passages: Sequence[str]) -> float:
    content, top = set(found) - wording.STOP_WORDS, passages[:TOP_PASSAGES]
    return sum(content <= set(lemmas(passage)) for passage in top) / max(1, len(top))


@dataclass(frozen=True)
class Featurizer:
    frequencies: Frequencies
    embedder: Embedder | None  # None for the paper's features on a vector file
    vectors: Mapping[str, np.ndarray]  # from a file; empty for the embedder's
    extended: bool
    uses_passages: bool

    def matrix(self, queries: Sequence[Query]) -> tuple[np.ndarray, int]:
        """[queries, features], and how many of the first columns are parts of vectors."""
        lemmatised = [lemmas(query.text) for query in queries]
        blocks = []
        if self.vectors or not self.extended:  # beside a sentence's vector, the same model's words only add noise
            blocks.append(np.stack(list(map(self._mean_vector, lemmatised))))
        if self.extended and self.embedder:
            blocks.append(self.embedder.sentences([wording.plain(query.text) for query in queries]))
        blocks.append(np.array(list(map(self._counts, queries, lemmatised))))
        return np.hstack(blocks, dtype=np.float32), sum(block.shape[1] for block in blocks[:-1])

    def _mean_vector(self, found: Sequence[str]) -> np.ndarray:
        """Feature 1."""
        table = self.vectors or self.embedder
        assert table
        known = [vector for vector in map(table.get, found) if vector is not None]
        width = table.width if isinstance(table, Embedder) else len(next(iter(table.values())))
        return np.array(known, np.float32).mean(0) if known else np.zeros(width)

    def _counts(self, query: Query, found: list[str]) -> list[float]:
        row: list[float] = [len(found), *(word in found for word in QUESTION_WORDS)]  # features 2 to 8
        row += self.frequencies.mean_tf_idf(found), self.frequencies.mean_tf_idf(ngrams(found))  # 9 and 10
        if self.uses_passages:
            row.append(passage_share(found, query.passages or ()))  # 11
        if self.extended:
            row += wording.features(query.text, [self.frequencies.idf(w) for w in found if w not in wording.STOP_WORDS])
        return row
