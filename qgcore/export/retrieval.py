"""What the exports for retrievers need beside the pairs: a collection of passages, and hard negatives from it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from qgcore.corpus import ids
from qgcore.errors import InputError
from qgcore.export.formats import Row
from qgcore.export.sources import Passages, Source
from qgcore.metrics.copying import content_words
from qgcore.progress import log

MAX_MINED_PASSAGES = 1_000_000

# Anserini's parameters of BM25, which BEIR's baseline uses.
_K1 = 0.9
_B = 0.4
_TERMS = 1 << 22  # words are hashed, so that no vocabulary is held
_SPARE_CANDIDATES = 100  # how many of the best passages may be passed over
_BATCH_SCORES = 1 << 23
_MAX_BATCH_QUESTIONS = 1000


def collection_passages(source: Source, collection: Passages | None) -> Iterator[Row]:
    """Yield the passages to search. Every query's passage is among them, even if the collection was cut otherwise."""
    if not collection:
        yield from source.passages()
        return
    missing = {passage["id"] for passage in source.passages()}
    for passage in collection.passages():
        missing.discard(passage["id"])
        yield passage
    if missing:
        log.warning("%s: lacks %d of the passages of %s, which are added", collection.url, len(missing), source.url)
        yield from (passage for passage in source.passages() if passage["id"] in missing)


def require_minable(passages: Source | Passages) -> None:
    """Refuse a collection that is empty, or too large to hold in memory."""
    if not passages.size:
        raise InputError(f"{passages.url}: has no passage to mine negatives among; give another --collection")
    if passages.size > MAX_MINED_PASSAGES:
        raise InputError(
            f"{passages.url}: has {passages.size:,} passages, and negatives are mined among at most "
            f"{MAX_MINED_PASSAGES:,}; give --collection a folder from `extract --sample`"
        )


class NegativeMiner:
    """Finds the passages that BM25 ranks highest for a question, of those that do not hold its answer.

    It scores a batch of questions with one sparse product. bm25s 0.3 scores them one by one, which took twice as long
    on 94,000 passages, and took half as long again to build its index.
    """

    def __init__(self, passages: Iterable[Row]) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer  # it is slow to load

        self._texts: list[str] = []
        self._documents: list[str] = []
        self._vectorizer = HashingVectorizer(
            n_features=_TERMS, analyzer=content_words, alternate_sign=False, norm=None, dtype=np.float32
        )
        self._weights = _bm25_weights(self._vectorizer.transform(map(self._store, passages)))  # [terms, passages]

    def mine(self, pairs: Iterable[Row], count: int, may_use: Callable[[str, str], bool]) -> Iterator[Row]:
        """Add up to `count` `negatives` to each pair, hardest first. `may_use` judges a document's id and a text."""
        pairs = iter(pairs)
        batch_size = min(max(_BATCH_SCORES // len(self._texts), 1), _MAX_BATCH_QUESTIONS)
        depth = count + _SPARE_CANDIDATES
        while batch := list(islice(pairs, batch_size)):
            scores = self._vectorizer.transform(pair["question"] for pair in batch) @ self._weights
            for pair, start, end in zip(batch, scores.indptr, scores.indptr[1:], strict=False):
                ranked = _top_passages(scores.indices[start:end], scores.data[start:end], depth)
                negatives = (
                    self._texts[index]
                    for index in chain(ranked, self._unranked(ranked, pair["question"], depth))
                    if not _holds_answer(self._texts[index], pair)
                    and may_use(self._documents[index], self._texts[index])
                )
                yield pair | {"negatives": list(islice(negatives, count))}

    def _store(self, passage: Row) -> str:
        """Keep a passage, and return the text by which it is found."""
        self._texts.append(passage["text"])
        self._documents.append(passage["document_id"])
        return f"{passage['title']} {passage['text']}"

    def _unranked(self, ranked: list[int], question: str, count: int) -> Iterator[int]:
        """Yield other passages. If too few share a word with a question, an easy negative beats losing the pair."""
        first = ids.sample_rank(0, question)
        for step in range(min(count, len(self._texts))):
            index = (first + step) % len(self._texts)
            if index not in ranked:
                yield index


def _bm25_weights(counts: Any) -> Any:
    """Turn a sparse [passages, terms] matrix of counts into a [terms, passages] matrix of BM25's weights."""
    lengths = np.asarray(counts.sum(axis=1)).ravel()
    saturation = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
    counts.data /= counts.data + np.repeat(saturation, np.diff(counts.indptr))
    weights = counts.T.tocsr()
    document_frequency = np.diff(weights.indptr)
    idf = np.log1p((len(lengths) - document_frequency + 0.5) / (document_frequency + 0.5))
    weights.data *= np.repeat(idf.astype(np.float32), document_frequency)
    return weights


def _top_passages(passages: np.ndarray, scores: np.ndarray, count: int) -> list[int]:
    """Rank the best passages. Ties go to the earlier one, so that the order of the scores does not matter."""
    if len(scores) > count:
        is_high = scores >= np.partition(scores, -count)[-count]
        passages = passages[is_high]
        scores = scores[is_high]
    return passages[np.lexsort((passages, -scores))[:count]].tolist()


def _holds_answer(text: str, pair: Row) -> bool:
    """Tell whether a passage holds the answer, and so may well answer the question, as the pair's own does."""
    folded = text.casefold()
    return any(answer.casefold() in folded for answer in pair["answers"]["text"])
