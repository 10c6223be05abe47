"""What a reader trains on, in a seeded order: questions in memory, or a corpus's pairs streamed from Parquet."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, Self

from qgcore.corpus.ids import sample_rank
from qgcore.corpus.shard_files import ShardFile, first_damage, table_files
from qgcore.datasets.squad import COLUMNS, Question, drop_wrong_offsets, question_from_row, read_questions, subset
from qgcore.errors import InputError
from qgcore.storage import files, formats

_SHUFFLE_BUFFER = 20_000  # pairs, which is those of a few shards


class Example(NamedTuple):
    """A question to train on, and whether it was generated."""

    question: Question
    generated: bool


class Examples(Protocol):
    """A set of training questions."""

    generated: bool  # a teacher labels only generated questions

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Question]: ...

    def digest(self) -> str:
        """Hash the content, so that a copy elsewhere gives the same value."""

    def sample(self, limit: int | None, seed: int) -> "Examples":
        """Draw a uniform sample. For one seed, a smaller sample lies within a larger one."""

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        """Yield one epoch in random order."""


class InMemoryDataset(list[Question]):
    """Gold questions, held in memory."""

    generated = False

    def digest(self) -> str:
        return formats.digest(self)

    def sample(self, limit: int | None, seed: int) -> Self:
        return type(self)(subset(self, limit, seed))

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        return iter(rng.sample(self, len(self)))


class InMemoryPairs(InMemoryDataset):
    """Generated pairs from a file, held in memory."""

    generated = True


class ParquetDataset:
    """A corpus's pairs, streamed in flat memory. A sample is the pairs whose hashes of seed and id are lowest."""

    generated = True

    def __init__(self, folder: str, limit: int | None = None, seed: int = 0) -> None:
        self._folder = folder
        self._seed = seed
        self._shards = table_files(folder, "pairs")
        total = sum(shard.rows for shard in self._shards)
        if not total:
            raise InputError(f"{folder}: holds no pairs; give a corpus in which `generate` kept some")
        self._size = min(total, limit or total)
        self._max_rank = math.inf
        if self._size < total:
            ranks = (rank for rank, _ in self._ranked_rows(self._shards, ["id"]))
            self._max_rank = heapq.nsmallest(self._size, ranks)[-1]

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Question]:
        return self._read(self._shards)

    def digest(self) -> str:
        return formats.digest([shard.sha256 for shard in self._shards])

    def sample(self, limit: int | None, seed: int) -> "ParquetDataset":
        return ParquetDataset(self._folder, limit, seed)

    def shuffled(self, rng: random.Random) -> Iterator[Question]:
        pairs = self._read(rng.sample(self._shards, len(self._shards)))
        while buffer := list(islice(pairs, _SHUFFLE_BUFFER)):
            rng.shuffle(buffer)
            yield from buffer

    def _read(self, shards: Iterable[ShardFile]) -> Iterator[Question]:
        return (question_from_row(row) for rank, row in self._ranked_rows(shards, COLUMNS) if rank <= self._max_rank)

    def _ranked_rows(self, shards: Iterable[ShardFile], columns: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        return ((sample_rank(self._seed, row["id"]), row) for shard in shards for row in shard.read_rows(columns))


def read_gold(url: str) -> InMemoryDataset:
    """Read gold questions to train on. Those whose answer is not where the file says are reported and left out."""
    return InMemoryDataset(drop_wrong_offsets(read_questions(url), url))


def read_generated(url: str) -> Examples:
    """Open generated pairs: a corpus's folder, or anyone's pairs in SQuAD's format."""
    if not files.is_folder(url):
        return InMemoryPairs(read_gold(url))
    damage = first_damage(table_files(url, "pairs"))  # now, and not hours into the training
    if damage:
        raise damage
    return ParquetDataset(url)


def interleave(parts: Sequence[tuple[Examples, int]], rng: random.Random) -> Iterator[Example]:
    """Yield the given number of questions of each part, epoch after epoch, with the parts spread evenly."""

    def repeat(examples: Examples) -> Iterator[Example]:
        while True:
            yield from (Example(question, examples.generated) for question in examples.shuffled(rng))

    streams = [repeat(examples) for examples, _ in parts]
    remaining = [count for _, count in parts]
    while any(remaining):
        (index,) = rng.choices(range(len(parts)), remaining)
        remaining[index] -= 1
        yield next(streams[index])
