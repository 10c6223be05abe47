"""Choosing the documents whose pairs --hold-out sets apart for testing.

Documents that share a passage stay on one side, so that no test text is trained on.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from qgcore.corpus import ids
from qgcore.datasets.overlap import PassageIndex
from qgcore.errors import InputError
from qgcore.export.sources import Source
from qgcore.text import count_words

_MIN_EDITED_WORDS = 20  # shorter texts that differ in a word state different facts
# The passages that one pass compares with all the others. Few passes are needed, since each takes some in reserve.
_MIN_INDEXED_PASSAGES = 5000
_MAX_INDEXED_PASSAGES = 200_000
_MAX_EXACT_GROUPS = 2000  # among more, taking groups in order misses the share by too little to matter


@dataclass(frozen=True)
class HoldOut:
    """The held-out side of a split."""

    documents: frozenset[str]  # those without pairs too, which may get some under another threshold
    with_pairs: int
    total_with_pairs: int  # on both sides


def choose_hold_out(source: Source, share: float) -> HoldOut:
    """Hold out as near to `share` of the documents that have pairs as their shared passages allow.

    The choice depends only on the input and the share, so exports with other formats or filters agree.
    """
    passage_counts = Counter(passage["document_id"] for passage in source.document_passages())
    with_pairs = source.documents_with_pairs() or set(passage_counts)
    groups = _Groups(sorted(passage_counts, key=_rank))
    budget = min(max(1.5 * share * passage_counts.total(), _MIN_INDEXED_PASSAGES), _MAX_INDEXED_PASSAGES)
    checked: set[str] = set()
    while True:
        held_out = _choose(groups.members(), with_pairs, share, source.url)
        if held_out <= checked:
            return HoldOut(frozenset(held_out), len(held_out & with_pairs), len(with_pairs))
        unchecked = [document for document in groups.documents if document not in checked]
        batch = set()
        passages = 0
        for document in sorted(unchecked, key=lambda document: document not in held_out):
            batch.add(document)
            passages += passage_counts[document]
            if passages >= budget:
                break
        _join_overlapping(source, batch, groups)
        checked |= batch


def shared_passages(index: PassageIndex, text: str) -> list[str]:
    """Return the indexed texts that may not be on the other side of a split from this text."""
    return [
        index.texts[match]
        for match, is_copy in index.matches(text).items()
        if is_copy or min(count_words(text), count_words(index.texts[match])) >= _MIN_EDITED_WORDS
    ]


class _Groups:
    """Documents, joined into groups as a union-find structure."""

    def __init__(self, documents: list[str]) -> None:
        self.documents = documents
        self._parents = {document: document for document in documents}

    def join(self, first: str, others: Iterable[str]) -> None:
        for other in others:
            self._parents[self._root(other)] = self._root(first)

    def members(self) -> list[list[str]]:
        """Return the groups, in the order of their first documents."""
        members = defaultdict(list)
        for document in self.documents:
            members[self._root(document)].append(document)
        return list(members.values())

    def _root(self, document: str) -> str:
        while self._parents[document] != document:
            self._parents[document] = self._parents[self._parents[document]]
            document = self._parents[document]
        return document


def _join_overlapping(source: Source, batch: set[str], groups: _Groups) -> None:
    """Join each document of a batch with every document that shares a passage with it."""
    owners: dict[str, str] = {}
    for passage in source.document_passages():
        if passage["document_id"] in batch:
            groups.join(owners.setdefault(passage["text"], passage["document_id"]), [passage["document_id"]])
    index = PassageIndex(owners)
    for passage in source.document_passages():
        groups.join(passage["document_id"], (owners[text] for text in shared_passages(index, passage["text"])))


def _choose(groups: list[list[str]], with_pairs: set[str], share: float, url: str) -> set[str]:
    """Choose whole groups. One without any pair is held out by chance, with the probability `share`."""
    held_out = set()
    candidates = []
    for group in groups:
        if not with_pairs.isdisjoint(group):
            candidates.append(group)
        elif _rank(group[0]) < share * 2**64:
            held_out.update(group)
    if len(candidates) < 2:
        cause = "its pairs are all of one document" if len(with_pairs) < 2 else "its documents all share passages"
        raise InputError(f"{url}: cannot be split, since {cause}; give more documents, or leave --hold-out out")
    sizes = [len(with_pairs.intersection(group)) for group in candidates]
    for index in _closest_subset(sizes, share * len(with_pairs)):
        held_out.update(candidates[index])
    return held_out


def _closest_subset(sizes: list[int], target: float) -> list[int]:
    """Pick indexes, neither none nor all, whose sizes add up as near to the target as any. Early ones are preferred."""
    total = sum(sizes)
    if len(sizes) > _MAX_EXACT_GROUPS:
        reachable = None
        room = min(max(round(target), min(sizes)), total - 1)
    else:
        reachable = [1]  # bit s of reachable[k] says that some of the last k sizes add up to s
        for size in reversed(sizes):
            reachable.append(reachable[-1] | reachable[-1] << size)
        sums = (value for value in range(1, total) if reachable[-1] >> value & 1)
        room = min(sums, key=lambda value: abs(value - target))
    chosen = []
    for index, size in enumerate(sizes):
        if size <= room and (reachable is None or reachable[len(sizes) - index - 1] >> (room - size) & 1):
            chosen.append(index)
            room -= size
    return chosen


def _rank(document: str) -> int:
    return ids.sample_rank(0, f"held out:{document}")
