"""A query's features: those of the paper's Table 2, and cues in its wording that it leans on a context."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
import simplemma

from qgcore.datasets.queries import Query
from qgcore.gate.vectors import Embedder
from qgcore.text import word_spans, words

_QUESTION_WORDS = ("what", "when", "where", "why", "who", "how")
_TOP_PASSAGES = 9
# Stored gates were fitted with these lists, so a change to one changes their scores.
_STOP_WORDS = frozenset(
    """a about after all also an and any as at be because before between but by can could do during for from have he
    her his how i if in into it its many may me much my no not of on one or other our s she should so some such than
    that the their them then there these they this those to was we what when where which who whom whose why will with
    would you your""".split()  # noqa: SIM905
)
_WORD_CLASSES = [
    frozenset(members.split())
    for members in (
        "he she him her his hers",
        "it its",
        "they them their theirs",
        "this these those that there here",
        "i me my mine we us our",
        "you your yours",
        "other another else also some more former latter same",
        "now today tonight tomorrow current currently latest recent new next near nearest weather",
        "best good better worst should favorite favourite",
        "picture pictures image images photo photos video videos diagram map listen watch download",
    )
]
_THIRD_PERSON_PRONOUNS = frozenset().union(*_WORD_CLASSES[:3])


def lemmas(text: str) -> list[str]:
    """List the lemmas of a text's words, in lower case."""
    return [_lemma(word) for word in words(text)]


@lru_cache(maxsize=100_000)
def _lemma(word: str) -> str:
    return simplemma.lemmatize(word, lang="en").casefold()


def _ngrams(tokens: Sequence[str]) -> list[str]:
    """List the bigrams and then the trigrams."""
    return [" ".join(tokens[start : start + size]) for size in (2, 3) for start in range(len(tokens) - size + 1)]


@dataclass(frozen=True)
class Frequencies:
    """The number of queries in a corpus, and in how many of them each lemma and n-gram occurs."""

    queries: int
    counts: dict[str, int]

    @classmethod
    def from_corpus(cls, corpus: Iterable[str]) -> Self:
        """Count terms. One that a single query has counts as unseen, or only the corpus would lack unseen terms."""
        queries = [lemmas(text) for text in set(corpus)]
        counts = Counter(term for tokens in queries for term in {*tokens, *_ngrams(tokens)})
        return cls(len(queries), {term: count for term, count in sorted(counts.items()) if count > 1})

    def idf(self, term: str) -> float:
        """Compute a term's inverse document frequency, with scikit-learn's smoothing."""
        return math.log((1 + self.queries) / (1 + self.counts.get(term, 0))) + 1

    def mean_tf_idf(self, terms: Sequence[str]) -> float:
        """Average the terms' TF-IDF weights, after scaling them to unit length."""
        weights = [count * self.idf(term) for term, count in Counter(terms).items()]
        return sum(weights) / math.hypot(*weights) / len(weights) if weights else 0.0


@dataclass(frozen=True)
class Featurizer:
    """All that a gate needs to turn queries into numbers."""

    frequencies: Frequencies
    embedder: Embedder | None  # None for the paper's features on a vector file
    vectors: Mapping[str, np.ndarray]  # from a file; if empty, the embedder gives the words' vectors
    extended: bool
    uses_passages: bool

    def matrix(self, queries: Sequence[Query]) -> tuple[np.ndarray, int]:
        """Compute the [queries, features] matrix, and count its first columns, which are parts of vectors."""
        lemmatized = [lemmas(query.text) for query in queries]
        vector_blocks = []
        if self.vectors or not self.extended:  # beside a sentence's vector, the same model's words only add noise
            vector_blocks.append(np.stack([self._mean_word_vector(tokens) for tokens in lemmatized]))
        if self.extended and self.embedder:
            # Search queries come with a question mark or without, which says nothing about them.
            vector_blocks.append(self.embedder.sentences([query.text.rstrip("?. ") + "?" for query in queries]))
        scalars = np.array(list(map(self._scalar_features, queries, lemmatized)))
        return np.hstack([*vector_blocks, scalars], dtype=np.float32), sum(block.shape[1] for block in vector_blocks)

    def _mean_word_vector(self, tokens: Sequence[str]) -> np.ndarray:
        """Compute the paper's feature 1."""
        table = self.vectors or self.embedder
        assert table
        known = [vector for vector in map(table.get, tokens) if vector is not None]
        width = table.width if isinstance(table, Embedder) else len(next(iter(table.values())))
        return np.array(known, np.float32).mean(0) if known else np.zeros(width)

    def _scalar_features(self, query: Query, tokens: list[str]) -> list[float]:
        row: list[float] = [
            len(tokens),  # feature 2
            *(word in tokens for word in _QUESTION_WORDS),  # features 3 to 8
            self.frequencies.mean_tf_idf(tokens),  # feature 9
            self.frequencies.mean_tf_idf(_ngrams(tokens)),  # feature 10
        ]
        if self.uses_passages:
            row.append(_matching_passage_share(tokens, query.passages or ()))  # feature 11
        if self.extended:
            content_idfs = [self.frequencies.idf(word) for word in tokens if word not in _STOP_WORDS]
            row += _wording_features(query.text, content_idfs)
        return row


def _matching_passage_share(tokens: Sequence[str], passages: Sequence[str]) -> float:
    """Compute the share of the top passages that hold every content word of a query."""
    content = set(tokens) - _STOP_WORDS
    top = passages[:_TOP_PASSAGES]
    return sum(content <= set(lemmas(passage)) for passage in top) / max(1, len(top))


def _wording_features(text: str, content_idfs: Sequence[float]) -> list[float]:
    """Measure the signs that a query leans on a context, a person or a medium, such as its pronouns and names."""
    typed = [text[start:end] for start, end in word_spans(text)]
    lowered = [word.casefold() for word in typed]
    capitalized = [index > 0 and word[0].isupper() and word != "I" for index, word in enumerate(typed)]
    names = sum(current and not previous for previous, current in pairwise(capitalized))
    first_name = capitalized.index(True) if names else len(typed)
    return [
        *(not members.isdisjoint(lowered) for members in _WORD_CLASSES),
        not _THIRD_PERSON_PRONOUNS.isdisjoint(lowered[:first_name]),  # a pronoun with no name before it to stand for
        names > 0,
        names > 1,
        any(previous and current for previous, current in pairwise(capitalized)),  # a full name
        math.log1p(sum(capitalized)),
        bool(typed) and typed[0][0].isupper() and not names,  # typed with capitals, yet it names nothing
        sum(word == "the" and not before_name for word, before_name in zip(lowered, capitalized[1:], strict=False)),
        any(character.isdigit() for character in text),
        '"' in text or "“" in text,
        math.log1p(len(content_idfs)),
        max(content_idfs, default=0.0),
        math.log1p(sum(content_idfs)),
    ]
