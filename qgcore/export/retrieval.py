"""What the exports for retrievers need beside the pairs: a collection, and its relevant and negative passages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from qgcore.corpus import ids
from qgcore.corpus.manifest import excluded_files
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.export.bm25 import MAX_PASSAGES, BM25Index
from qgcore.export.formats import Row
from qgcore.export.sources import Passages, Source
from qgcore.export.verifier import PassageVerifier, Reading
from qgcore.inputs.exclusion import exclusion_digest
from qgcore.metrics.answers import agreement
from qgcore.metrics.copying import overlap
from qgcore.progress import Progress, log
from qgcore.storage.locations import base_name
from qgcore.text import sentences, space_out, words

MayUse = Callable[[str, str], bool]  # judges a passage by its document's id and its text

_BATCH_QUESTIONS = 64
_SPARE_CANDIDATES = 100  # how many of the best passages may be passed over as negatives
_MAX_ANSWERING_NEGATIVES = 20  # a question that more passages answer is too vague to train on
_RELEVANT_DEPTH = 1000  # how far down BM25's ranking a passage that holds the answer is looked for
_RELEVANT_PER_ROUND = 5  # a question's next passages are read only if one of these was relevant
_MIN_SENTENCE_OVERLAP = 0.5
_MIN_RELEVANT_MARGIN = 5.0  # below it, a passage mostly just names the answer
_MIN_RELEVANT_AGREEMENT = 0.8


def collection_passages(
    source: Source, collection: Passages | None, is_allowed: Callable[[Row], bool], *, warn: bool = True
) -> Iterator[Row]:
    """Yield the passages to search. Every query's passage is among them, even if the collection was cut otherwise."""
    if not collection:
        yield from filter(is_allowed, source.passages())
        return
    missing = {passage["id"] for passage in filter(is_allowed, source.passages())}
    for passage in filter(is_allowed, collection.passages()):
        missing.discard(passage["id"])
        yield passage
    if missing and warn:
        log.warning("%s: lacks %d of the passages of %s, which are added", collection.url, len(missing), source.url)
    if missing:
        yield from (passage for passage in source.passages() if passage["id"] in missing)


def require_same_exclusions(source: Source, collection: Passages | None, exclude: Sequence[str]) -> None:
    """Refuse a collection that would bring back a test set that was kept out of the corpus."""
    if not (collection and isinstance(source, Passages)):
        return
    digests = {*excluded_files(collection.manifest), *map(exclusion_digest, exclude)}
    names = set(map(base_name, exclude))
    excluded = excluded_files(source.manifest)
    lacking = [name for digest, name in excluded.items() if digest not in digests and name not in names]
    if lacking:
        raise InputError(
            f"{collection.url}: may hold the passages of {', '.join(lacking)}, which {base_name(source.url)} excludes; "
            "give `export` the same --exclude"
        )


def require_minable(passages: Source | Passages) -> None:
    """Refuse a collection that is empty, or too large to hold in memory."""
    if not passages.size:
        raise InputError(f"{passages.url}: has no passage to mine negatives among; give another --collection")
    if passages.size > MAX_PASSAGES:
        raise InputError(
            f"{passages.url}: has {passages.size:,} passages, and negatives are mined among at most "
            f"{MAX_PASSAGES:,}; give --collection a folder from `extract --sample`"
        )


class PassageSearch:
    """Finds each pair's other passages with BM25, and has the verifier, if there is one, read them."""

    def __init__(self, index: BM25Index, verifier: PassageVerifier | None, counters: Counters) -> None:
        self.index = index
        self._verifier = verifier
        self._counters = counters

    def with_relevant(self, pairs: Iterable[Row], may_use: MayUse) -> Iterator[Row]:
        """Add `relevant` to each pair: the id of its own passage, and of each other that gives the same answer."""
        for batch in self._batches(pairs):
            relevant = [[pair["paragraph_id"]] for pair in batch]
            unread = {row: self._holding_answer(pair, may_use) for row, pair in enumerate(batch) if self._checks(pair)}
            while unread:
                wanted = [(row, passage) for row in unread for passage in islice(unread[row], _RELEVANT_PER_ROUND)]
                relevant_passages = [
                    (row, passage)
                    for (row, passage), reading in zip(wanted, self._read(batch, wanted), strict=True)
                    if _gives_answer(reading, batch[row])
                ]
                for row, passage in relevant_passages:
                    relevant[row].append(self.index.ids[passage])
                unread = {row: unread[row] for row, _ in relevant_passages}
            for pair, passage_ids in zip(batch, relevant, strict=True):
                self._counters.add("also_relevant", "passages", len(passage_ids) - 1)
                self._counters.add("also_relevant", "questions", int(len(passage_ids) > 1))
                yield pair | {"relevant": passage_ids}

    def with_negatives(self, pairs: Iterable[Row], count: int, may_use: MayUse) -> Iterator[Row]:
        """Add up to `count` `negatives` to each pair, hardest first. None of them holds its answer, or gives another.

        A doubtful passage costs nothing to pass over, so here any answer that the verifier prefers to none counts.
        """
        for batch in self._batches(pairs):
            unread = [self._lacking_answer(pair, count + _SPARE_CANDIDATES, may_use) for pair in batch]
            negatives: list[list[int]] = [[] for _ in batch]
            open_rows = []
            for row, pair in enumerate(batch):
                if self._checks(pair):
                    open_rows.append(row)
                    unread[row] = islice(unread[row], count + _MAX_ANSWERING_NEGATIVES)
                else:
                    negatives[row] += islice(unread[row], count)
            while wanted := [
                (row, passage) for row in open_rows for passage in islice(unread[row], count - len(negatives[row]))
            ]:
                for (row, passage), reading in zip(wanted, self._read(batch, wanted), strict=True):
                    if reading.margin > 0:
                        self._counters.add("negatives", "passed_over_as_answering")
                    else:
                        negatives[row].append(passage)
            for pair, passages in zip(batch, negatives, strict=True):
                yield pair | {"negatives": [self.index.texts[passage] for passage in passages]}

    def _batches(self, pairs: Iterable[Row]) -> Iterator[list[Row]]:
        pairs = iter(pairs)
        progress = Progress("searching", "questions")
        while batch := list(islice(pairs, _BATCH_QUESTIONS)):
            yield batch
            progress.advance(len(batch))
        progress.finish()

    def _checks(self, pair: Row) -> bool:
        """Tell whether the verifier reads a pair's other passages, and count the pair if it cannot."""
        if self._verifier and not self._verifier.can_judge(pair):
            self._counters.add("unchecked", "not_english")
            return False
        return self._verifier is not None

    def _read(self, batch: list[Row], wanted: list[tuple[int, int]]) -> list[Reading]:
        assert self._verifier
        return self._verifier.read([(batch[row]["question"], self.index.texts[passage]) for row, passage in wanted])

    def _holding_answer(self, pair: Row, may_use: MayUse) -> Iterator[int]:
        """Yield the other passages that are worth reading for a pair's answer, in BM25's order."""
        for passage in self.index.search(pair["question"], _RELEVANT_DEPTH):
            text = self.index.texts[passage]
            if self.index.ids[passage] == pair["paragraph_id"] or not _holds_answer(text, pair):
                continue
            if _may_state_answer(text, pair) and may_use(self.index.documents[passage], text):
                yield passage

    def _lacking_answer(self, pair: Row, depth: int, may_use: MayUse) -> Iterator[int]:
        """Yield the passages that lack a pair's answer, in BM25's order.

        Others follow, since if too few share a word with the question, an easy negative beats losing the pair.
        """
        ranked = self.index.search(pair["question"], depth)
        size = len(self.index.texts)
        first = ids.sample_rank(0, pair["question"])
        others = ((first + step) % size for step in range(min(depth, size)))
        for passage in chain(ranked, (passage for passage in others if passage not in ranked)):
            text = self.index.texts[passage]
            if not _holds_answer(text, pair) and may_use(self.index.documents[passage], text):
                yield passage


def _gives_answer(reading: Reading, pair: Row) -> bool:
    is_same = any(agreement(answer, reading.answer) >= _MIN_RELEVANT_AGREEMENT for answer in pair["answers"]["text"])
    return is_same and reading.margin >= _MIN_RELEVANT_MARGIN


def _may_state_answer(text: str, pair: Row) -> bool:
    """Tell whether a sentence has the answer as whole words and, with the passage's heading, much of the question.

    This spares the verifier about two readings in three.
    """
    text = space_out(text)
    heading = text.partition("\n")[0] if "\n" in text else ""
    question = space_out(pair["question"])
    answers = [_spaced_words(space_out(answer)) for answer in pair["answers"]["text"]]
    return any(
        overlap(question, f"{heading} {sentence}") >= _MIN_SENTENCE_OVERLAP
        for sentence in sentences(text)
        if any(answer in _spaced_words(sentence) for answer in answers)
    )


def _spaced_words(text: str) -> str:
    return f" {' '.join(words(text))} "


def _holds_answer(text: str, pair: Row) -> bool:
    """Tell whether a passage holds the answer, and so may well answer the question, as the pair's own does."""
    folded = text.casefold()
    return any(answer.casefold() in folded for answer in pair["answers"]["text"])
