"""The exports for retrievers, which need passages beside those that the pairs ask about."""

from collections.abc import Callable, Iterator
from typing import Any

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.export import layouts
from qgcore.export.settings import MOST_MINED_PASSAGES
from qgcore.export.sources import GoldPairs, Passages, Row
from qgcore.progress import log
from qgcore.storage import files


def write_collection(output: str, own: Passages | GoldPairs, collection: Passages | None) -> dict[str, Any]:
    """BEIR's corpus.jsonl. Recall among a part of the passages is flattered, so the folder says if it holds a part."""
    summary: dict[str, Any] = {"passages": 0}

    def counted() -> Iterator[Row]:
        for passage in _joined(collection, own) if collection else own.passages():
            summary["passages"] += 1
            yield layouts.beir_passage(passage)

    files.write_json_lines(f"{output}/corpus.jsonl", counted())
    reason = (collection or own).why_partial()
    summary |= {"partial": bool(reason), "reason": reason}
    files.write_json(f"{output}/collection.json", summary)
    if reason:
        remedy = "give --collection a folder of all the passages, from `extract`"
        log.warning("the collection is partial, which flatters a retriever's recall: %s; %s", reason, remedy)
    return summary


def _joined(collection: Passages, own: Passages | GoldPairs) -> Iterator[Row]:
    """Every query's passage must be there, even if the collection was split or dated otherwise."""
    missing = {passage["id"] for passage in own.passages()}
    for passage in collection.passages():
        missing.discard(passage["id"])
        yield passage
    if missing:
        log.warning("%s: lacks %d of the passages of %s, which are added", collection.url, len(missing), own.url)
        yield from (passage for passage in own.passages() if passage["id"] in missing)


class TrainingRows:
    """Pairs as sentence-transformers trains on them. It reads the columns by their order."""

    def __init__(self, passages: Passages | GoldPairs, negatives: int, counters: Counters) -> None:
        self._names = ["negative"] if negatives == 1 else [f"negative_{at + 1}" for at in range(negatives)]
        self._counters, self._miner = counters, None
        if negatives and passages.size > MOST_MINED_PASSAGES:
            limit = f"negatives are mined among at most {MOST_MINED_PASSAGES:,}"
            remedy = "give --collection a folder from `extract --sample`"
            raise InputError(f"{passages.url}: has {passages.size:,} passages, and {limit}; {remedy}")
        if negatives and not passages.size:
            raise InputError(f"{passages.url}: has no passage to mine negatives among; give another --collection")
        if negatives:
            from qgcore.export.negatives import NegativeMiner  # scikit-learn is slow to load

            self._miner = NegativeMiner(passages.passages())

    def of(self, pairs: layouts.Rows, may_use: Callable[[str], bool]) -> Iterator[Row]:
        """Every row has the same columns, so a pair with too few negatives is left out."""
        mined = self._miner.mine(pairs, len(self._names), may_use) if self._miner else ((pair, []) for pair in pairs)
        for pair, negatives in mined:
            if len(negatives) < len(self._names):
                self._counters.add("left_out", "too_few_negatives")
            else:
                columns = dict(zip(self._names, negatives, strict=True))
                yield {"anchor": pair["question"], "positive": pair["context"], **columns}
