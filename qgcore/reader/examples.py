"""What a reader trains on, in a seeded order: questions in memory, or a corpus's pairs streamed from Parquet."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from qgcore.corpus.ids import sample_rank
from qgcore.corpus.shard_files import ShardFile, first_damage, table_files
from qgcore.datasets.squad import COLUMNS, Question, drop_wrong_offsets, question_from_row, read_questions, subset
from qgcore.errors import InputError
from qgcore.storage import files, formats

_SHUFFLED_AT_ONCE = 20_000  # pairs: those of a few shards


class Example(NamedTuple):
    question: Question
    generated: bool


class Examples(Protocol):
    generated: bool  # a teacher labels only these

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Question]: ...

    def digest(self) -> str:
        """Of the content, wherever it lies."""

    def sample(self, limit: int | None, seed: int) -> "Examples":
        """For one seed, a smaller sample lies within a larger one."""

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        """One epoch."""


class InMemoryDataset(list[Question]):
    generated = False

    def digest(self) -> str:
        return formats.digest(self)

    def sample(self, limit: int | None, seed: int) -> "InMemoryDataset":
        return type(self)(subset(self, limit, seed))

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        return iter(rng.sample(self, len(self)))


class InMemoryPairs(InMemoryDataset):
    generated = True


class ParquetDataset:
    """Memory is flat in the corpus's size. A sample is the pairs whose hashes of seed and id are lowest."""

    generated = True

    def __init__(self, folder: str, limit: int | None = None, seed: int = 0) -> None:
        self._folder, self._seed, self._files = folder, seed, table_files(folder, "pairs")
        if not (total := sum(file.rows for file in self._files)):
            raise InputError(f"{folder}: holds no pairs; give a corpus in which `generate` kept some")
        self._size = min(total, limit or total)
        self._last_rank = math.inf
        if self._size < total:
            self._last_rank = heapq.nsmallest(self._size, (rank for rank, _ in self._ranked(self._files, ["id"])))[-1]

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Question]:
        return self._read(self._files)

    def digest(self) -> str:
        return formats.digest([file.sha256 for file in self._files])

    def sample(self, limit: int | None, seed: int) -> "ParquetDataset":
        return ParquetDataset(self._folder, limit, seed)

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        pairs = self._read(rng.sample(self._files, len(self._files)))
        while held := list(islice(pairs, _SHUFFLED_AT_ONCE)):
            rng.shuffle(held)
            yield from held

    def _read(self, some: Iterable[ShardFile]) -> Iterator[Question]:
        return (question_from_row(row) for rank, row in self._ranked(some, COLUMNS) if rank <= self._last_rank)

    def _ranked(self, some: Iterable[ShardFile], columns: list[str]) -> Iterator[tuple[int, dict]]:
        return ((sample_rank(self._seed, row["id"]), row) for file in some for row in file.read_rows(columns))


def read_gold(url: str) -> InMemoryDataset:
    return InMemoryDataset(drop_wrong_offsets(read_questions(url), url))


def read_generated(url: str) -> Examples:
    """A corpus's folder, or anyone's pairs in SQuAD's format."""
    if not files.is_folder(url):
        return InMemoryPairs(read_gold(url))
    if damage := first_damage(table_files(url, "pairs")):  # now, and not hours into the training
        raise damage
    return ParquetDataset(url)


def interleaved(parts: Sequence[tuple[Examples, int]], rng: random.Random) -> Iterator[Example]:
    """That many questions of each part, epoch after epoch, with the parts spread evenly over the whole."""

    def epochs(examples: Examples) -> Iterator[Question]:
        while True:
            yield from examples.shuffled(rng)

    streams, left = [epochs(examples) for examples, _ in parts], [count for _, count in parts]
    while any(left):
        (at,) = rng.choices(range(len(parts)), left)
        left[at] -= 1
        yield Example(next(streams[at]), parts[at][0].generated)
