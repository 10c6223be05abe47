"""The one check for test text in training text, behind `--exclude` and every refusal of a leak.

Texts are compared by their 5-grams of words, so case, punctuation and line breaks do not matter. Two texts overlap
if they share a passage: a stretch that is long, or that makes up most of the shorter text. A stock sentence is neither.
"""

import io
import math
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.text import space_out, words

NGRAM_WORDS = 5
PASSAGE_WORDS = 60  # a shared stretch of this length is a passage, however long the two texts are
PASSAGE_SHARE = 0.6  # so is one that makes up this share of the shorter text
# Wikipedia's articles borrow from each other, so even SQuAD's train and dev sets share a few edited passages.
ALLOWED_SHARE = 0.01  # of a test set's contexts. None may be a word-for-word copy

_MIN_PIECE_WORDS = 12  # a shorter training text is a stock phrase, unless it is also most of the test text
_MAX_GAP_WORDS = 12  # between two shared n-grams of one stretch, which rewording leaves
_MIN_DENSITY = 0.3  # the share of a stretch's n-grams that must be shared
_MAX_TEXTS_PER_NGRAM = 50  # bounds the work that a stock phrase causes
_CUT_MARGIN_CHARACTERS = 500  # about PASSAGE_WORDS
_STORED_NGRAMS = 500_000  # above this, `Fingerprints` keeps only some of each text's n-grams
_MAX_STRIDE = 4

# Stored fingerprints depend on these, and on how a text is split into words.
_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD], np.uint64
)


def ngram_hashes(text: str) -> np.ndarray:
    """Hash each 5-gram of a text, in order, alike in every process. A text of fewer words is one n-gram."""
    tokens = " ".join(words(space_out(unicodedata.normalize("NFKC", text)))).encode().split()
    if not tokens:
        return np.empty(0, np.uint64)
    tokens += [b""] * (NGRAM_WORDS - len(tokens))
    return np.correlate(np.fromiter(map(zlib.crc32, tokens), np.uint64, len(tokens)), _MULTIPLIERS)


@dataclass(frozen=True)
class Fingerprints:
    """Hashes of the texts that a model was trained on, from which the texts cannot be read back.

    A large set keeps every fourth n-gram, at 2 bytes a word. It then finds test texts of 12 words or more.
    """

    hashes: np.ndarray  # uint64: every `stride`th n-gram of each text, in order
    sizes: np.ndarray  # uint32: how many n-grams each text has
    strides: np.ndarray  # uint8, for each text

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """Fingerprint the distinct texts. They are read once, and are not kept."""
        rows = []
        total = 0
        for _, hashes in _distinct(texts):
            total += len(hashes)
            rows.append((hashes if total <= _STORED_NGRAMS else hashes[::_MAX_STRIDE].copy(), len(hashes)))
        if total <= _STORED_NGRAMS:
            return cls._from_rows((hashes, size, 1) for hashes, size in rows)
        return cls._from_rows(
            (hashes[::_MAX_STRIDE] if len(hashes) == size else hashes, size, _MAX_STRIDE) for hashes, size in rows
        )

    @classmethod
    def merge(cls, parts: Iterable["Fingerprints"]) -> Self:
        """Join several sets, such as a starting model's and a new stage's. A text in two of them is kept once."""
        rows = {row[0].tobytes(): row for part in parts for row in part.rows()}
        return cls._from_rows(rows.values())

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> Self:
        """Load what `to_bytes` wrote. `source` names the file if it is damaged."""
        stream = io.BytesIO(data)
        try:
            hashes, sizes, strides = (np.lib.format.read_array(stream, allow_pickle=False) for _ in range(3))
            if not strides.all() or len(hashes) != np.ceil(sizes / strides).sum():
                raise ValueError("its arrays do not agree")
        except ValueError as error:
            raise InputError(f"{source}: is not a whole file of fingerprints; copy it again") from error
        return cls(hashes, sizes, strides)

    def to_bytes(self) -> bytes:
        """Serialise the three arrays, one after another, in NumPy's format."""
        stream = io.BytesIO()
        for array in (self.hashes, self.sizes, self.strides):
            np.lib.format.write_array(stream, array, allow_pickle=False)
        return stream.getvalue()

    def rows(self) -> Iterator[tuple[np.ndarray, int, int]]:
        """Yield each text's hashes, its number of n-grams and its stride."""
        start = 0
        for size, stride in zip(self.sizes.tolist(), self.strides.tolist(), strict=True):
            end = start + math.ceil(size / stride)
            yield self.hashes[start:end], size, stride
            start = end

    @classmethod
    def _from_rows(cls, rows: Iterable[tuple[np.ndarray, int, int]]) -> Self:
        rows = list(rows)
        return cls(
            np.concatenate([np.empty(0, np.uint64), *(hashes for hashes, _, _ in rows)]),
            np.array([size for _, size, _ in rows], np.uint32),
            np.array([stride for _, _, stride in rows], np.uint8),
        )


class PassageIndex:
    """The n-grams of some texts, usually a test set's, in which another text's passages are looked up."""

    def __init__(self, texts: Iterable[str]) -> None:
        distinct = list(_distinct(texts))
        self.texts = [text for text, _ in distinct]
        self._sizes = [len(hashes) for _, hashes in distinct]
        unique = [np.unique(hashes) for _, hashes in distinct]
        hashes = np.concatenate([np.empty(0, np.uint64), *unique])
        order = hashes.argsort(kind="stable")
        self._hashes = hashes[order]
        self._owners = np.repeat(np.arange(len(unique), dtype=np.int32), list(map(len, unique)))[order]

    def matches(self, text: str) -> dict[int, bool]:
        """Map the index, in `texts`, of each that shares a passage with this text to whether it is a verbatim copy."""
        hashes = ngram_hashes(text)
        return self._matches(hashes, self._find(hashes), len(hashes), stride=1)

    def should_exclude(self, text: str) -> bool:
        """Tell whether to keep a text out of training. Leaving one out costs little, so this takes in more.

        Beside every overlap, it takes a text of which 30% of the n-grams occur anywhere in the index, as in a
        paragraph that a later dump has half rewritten.
        """
        if not self.texts:
            return False
        hashes = ngram_hashes(text)
        positions = self._find(hashes)
        if not len(positions):
            return False
        return len(positions) >= _MIN_DENSITY * len(hashes) or bool(self._matches(hashes, positions, len(hashes), 1))

    def is_cut_between(self, first: str, second: str) -> bool:
        """Tell whether an indexed text runs from the end of one passage into the start of the next."""
        sides = first[-_CUT_MARGIN_CHARACTERS:], second[:_CUT_MARGIN_CHARACTERS]
        matches = self.matches(" ".join(sides))
        if not matches:
            return False
        before, after = map(ngram_hashes, sides)
        return any(
            np.isin(before[-_MAX_GAP_WORDS:], hashes).any() and np.isin(after[:_MAX_GAP_WORDS], hashes).any()
            for hashes in (ngram_hashes(self.texts[index]) for index in matches)
        )

    def shared_with(self, training: Iterable[str] | Fingerprints) -> dict[str, bool]:
        """Find the indexed texts that share a passage with a training text, and whether each is a verbatim copy."""
        if isinstance(training, Fingerprints):
            rows = training.rows()
        else:
            rows = ((hashes, len(hashes), 1) for _, hashes in _distinct(training))
        shared: dict[str, bool] = defaultdict(bool)
        for hashes, size, stride in rows:
            for index, is_copy in self._matches(hashes, self._find(hashes), size, stride).items():
                shared[self.texts[index]] |= is_copy
        return dict(shared)

    def _find(self, hashes: np.ndarray) -> np.ndarray:
        """Return the positions of the hashes that the index holds."""
        if not self.texts:
            return np.empty(0, np.int64)
        return np.flatnonzero(self._hashes.take(self._hashes.searchsorted(hashes), mode="clip") == hashes)

    def _matches(self, hashes: np.ndarray, positions: np.ndarray, size: int, stride: int) -> dict[int, bool]:
        """Map the index of each overlapping text to whether the longer of the two holds the shorter word for word."""
        if not len(positions):
            return {}
        starts = self._hashes.searchsorted(hashes[positions])
        ends = np.minimum(self._hashes.searchsorted(hashes[positions], side="right"), starts + _MAX_TEXTS_PER_NGRAM)
        shared_positions = defaultdict(list)
        for position, start, end in zip(positions.tolist(), starts.tolist(), ends.tolist(), strict=True):
            for owner in self._owners[start:end].tolist():
                shared_positions[owner].append(position * stride)
        matches = {}
        for owner, shared in shared_positions.items():
            if _longest_stretch(shared, stride) >= _passage_words(size, self._sizes[owner]):
                unbroken = max(map(len, _split_at_gaps(shared, stride)))
                matches[owner] = unbroken >= min(size, self._sizes[owner]) // stride
        return matches


def require_no_overlap(
    training: Iterable[str] | Fingerprints, tests: Mapping[str, Iterable[str]], training_name: str, remedy: str
) -> None:
    """Refuse training texts that leak a test set. `tests` has each set's contexts under its name.

    A set leaks if one of its contexts is copied word for word, or if over 1% of them share a passage.
    """
    contexts = {name: set(texts) for name, texts in tests.items()}
    shared = PassageIndex(sorted(set().union(*contexts.values()))).shared_with(training)
    for name, texts in contexts.items():
        leaked = sorted(texts & shared.keys(), key=lambda text: (not shared[text], text))
        if not leaked:
            continue
        finding = f"{training_name}: shares passages with {len(leaked):,} of the {len(texts):,} contexts of {name}"
        if shared[leaked[0]] or len(leaked) > ALLOWED_SHARE * len(texts):
            raise InputError(f"{finding}, such as {leaked[0][:60]!r}; {remedy}")
        log.info("%s; they are few, and none is a word-for-word copy", finding)


def _distinct(texts: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each text that has words once, with its n-grams. Only hashes are kept, since a corpus may be huge."""
    seen = set()
    for text in texts:
        if hash(text) not in seen:
            seen.add(hash(text))
            hashes = ngram_hashes(text)
            if len(hashes):
                yield text, hashes


def _passage_words(training_ngrams: int, test_ngrams: int) -> float:
    """Return how many words two texts of these sizes must share to overlap."""
    training_words = training_ngrams + NGRAM_WORDS - 1
    test_words = test_ngrams + NGRAM_WORDS - 1
    return min(PASSAGE_WORDS, PASSAGE_SHARE * test_words, max(PASSAGE_SHARE * training_words, _MIN_PIECE_WORDS))


def _longest_stretch(positions: list[int], stride: int) -> int:
    """Return the words of the longest stretch in which shared n-grams, which start at `positions`, lie densely."""
    longest = 0
    for stretch in _split_at_gaps(positions, _MAX_GAP_WORDS + 2 * (stride - 1)):
        ngrams = min(stretch[-1] - stretch[0] + 1, int(len(stretch) * stride / _MIN_DENSITY))
        longest = max(longest, ngrams + NGRAM_WORDS - 1)
    return longest


def _split_at_gaps(positions: list[int], max_gap: int) -> list[list[int]]:
    stretches = [positions[:1]]
    for previous, position in pairwise(positions):
        if position - previous > max_gap:
            stretches.append([])
        stretches[-1].append(position)
    return stretches
