"""What a reader trains on, in a seeded order: questions in memory, or a corpus's pairs streamed from Parquet."""

import copy
import heapq
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, Self

from qgcore.corpus import teacher_spans
from qgcore.corpus.ids import sample_rank
from qgcore.corpus.manifest import WORK, Manifest, read_manifest
from qgcore.corpus.shard_files import ShardFile, files_of, first_damage, table_files
from qgcore.corpus.teacher_spans import SoftLabel
from qgcore.datasets.squad import COLUMNS, Question, drop_wrong_offsets, question_from_row, read_questions, subset
from qgcore.errors import InputError
from qgcore.storage import files, formats, hub, text_files

_SHUFFLE_BUFFER = 20_000  # pairs, which is those of a few shards

Labels = Mapping[tuple[str, str], SoftLabel]  # by the question's text and its context


class Example(NamedTuple):
    """A question to train on, whether it was generated, and the teacher's label that was stored with it, if any."""

    question: Question
    generated: bool
    label: SoftLabel = ()


class Examples(Protocol):
    """A set of training questions."""

    generated: bool  # a teacher that runs during training labels only generated questions
    teacher: hub.ModelRef | None  # the model whose stored labels it has, if it has any

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Question]: ...

    def digest(self) -> str:
        """Hash the content and the labels, so that a copy elsewhere gives the same value."""

    def sample(self, limit: int | None, seed: int) -> "Examples":
        """Draw a uniform sample. For one seed, a smaller sample lies within a larger one."""

    def without_labels(self) -> "Examples":
        """Return the same questions, to be trained on with their own answers."""

    def shuffled(self, rng: random.Random) -> Iterator[Example]:
        """Yield one epoch in random order."""


class InMemoryDataset(list[Question]):
    """Gold questions, held in memory."""

    generated = False

    def __init__(
        self, questions: Iterable[Question] = (), teacher: hub.ModelRef | None = None, labels: Labels | None = None
    ) -> None:
        super().__init__(questions)
        self.teacher = teacher
        self._labels = labels or {}

    def digest(self) -> str:
        return formats.digest([self, list(map(self.label_of, self))] if self.teacher else self)

    def sample(self, limit: int | None, seed: int) -> Self:
        return type(self)(subset(self, limit, seed), self.teacher, self._labels)

    def without_labels(self) -> Self:
        return type(self)(self)

    def shuffled(self, rng: random.Random) -> Iterator[Example]:
        return (Example(question, self.generated, self.label_of(question)) for question in rng.sample(self, len(self)))

    def label_of(self, question: Question) -> SoftLabel:
        """Look up a question's stored label. An unanswerable question has none."""
        return self._labels.get((question.text, question.context), ()) if question.answers else ()


class InMemoryPairs(InMemoryDataset):
    """Generated pairs from a file, held in memory."""

    generated = True


class ParquetDataset:
    """A corpus's pairs, streamed in flat memory. A sample is the pairs whose hashes of seed and id are lowest."""

    generated = True

    def __init__(self, folder: str) -> None:
        self.manifest = read_manifest(folder)
        self.teacher = _teacher_of(folder, self.manifest)
        self._shards = files_of(folder, self.manifest["shards"], "pairs")
        self._total = sum(shard.rows for shard in self._shards)
        if not self._total:
            raise InputError(f"{folder}: holds no pairs; give a corpus in which `generate` kept some")
        self._size = self._total
        self._seed = 0
        self._max_rank = math.inf

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Question]:
        return map(question_from_row, self._rows(self._shards, COLUMNS))

    def digest(self) -> str:
        checksums = [shard.sha256 for shard in self._shards]
        return formats.digest([checksums, self.teacher.revision] if self.teacher else checksums)

    def sample(self, limit: int | None, seed: int) -> Self:
        sample = copy.copy(self)
        sample._size = min(self._total, limit or self._total)
        sample._seed = seed
        sample._max_rank = math.inf
        if sample._size < self._total:
            ranks = (sample_rank(seed, row["id"]) for shard in self._shards for row in shard.read_rows(["id"]))
            sample._max_rank = heapq.nsmallest(sample._size, ranks)[-1]
        return sample

    def without_labels(self) -> Self:
        unlabelled = copy.copy(self)
        unlabelled.teacher = None
        return unlabelled

    def shuffled(self, rng: random.Random) -> Iterator[Example]:
        columns = [*COLUMNS, teacher_spans.COLUMN] if self.teacher else COLUMNS
        rows = self._rows(rng.sample(self._shards, len(self._shards)), columns)
        examples = (Example(question_from_row(row), self.generated, teacher_spans.from_row(row)) for row in rows)
        while buffer := list(islice(examples, _SHUFFLE_BUFFER)):
            rng.shuffle(buffer)
            yield from buffer

    def _rows(self, shards: Iterable[ShardFile], columns: list[str]) -> Iterator[dict[str, Any]]:
        rows = (row for shard in shards for row in shard.read_rows(columns))
        return (row for row in rows if sample_rank(self._seed, row["id"]) <= self._max_rank)


def read_gold(url: str) -> InMemoryDataset:
    """Read gold questions to train on: a file, or the corpus that `rescore` made of one, with any labels that it has.

    Those whose answer is not where the file says are reported and left out.
    """
    if not files.is_folder(url):
        return InMemoryDataset(drop_wrong_offsets(read_questions(url), url))
    manifest = read_manifest(url)
    if not has_gold_questions(manifest):
        raise InputError(f"{url}: holds no gold questions; give generated pairs as such, as with --synthetic")
    questions = []
    labels = {}
    contexts: dict[str, str] = {}  # so that a paragraph's questions share one copy of it
    for shard in files_of(url, manifest["shards"], "pairs"):
        for row in shard.read_rows([*COLUMNS, teacher_spans.COLUMN]):
            question = question_from_row(row | {"context": contexts.setdefault(row["context"], row["context"])})
            questions.append(question)
            if question.answers:
                labels[question.text, question.context] = teacher_spans.from_row(row)
    if not questions:
        raise InputError(f"{url}: holds no questions; give a corpus in which `rescore` kept some")
    return InMemoryDataset(questions, _teacher_of(url, manifest), labels)


def with_teacher_labels(gold: InMemoryDataset, corpus: str) -> InMemoryDataset:
    """Take the gold questions that `rescore --teacher` has labelled. They keep their ids and their order."""
    labelled = read_gold(corpus)
    held = {(question.text, question.context) for question in labelled}
    questions = [question for question in gold if (question.text, question.context) in held]
    if not (questions and labelled.teacher):
        raise InputError(f"{corpus}: has no label for the gold questions; make it from them with `rescore --teacher`")
    labels = {(question.text, question.context): labelled.label_of(question) for question in questions}
    return InMemoryDataset(questions, labelled.teacher, labels)


def has_gold_questions(manifest: Manifest) -> bool:
    """Tell whether `rescore` made a corpus from a gold file."""
    return manifest["recipe"].get("generation", {}).get("writer") == "given"


def _teacher_of(folder: str, manifest: Manifest) -> hub.ModelRef | None:
    """Name the model that labelled a corpus. Only the corpus's run record has the path of a local one."""
    teacher = manifest["recipe"].get("generation", {}).get("teacher")
    if not teacher:
        return None
    run_url = f"{folder}/{WORK}/run.json"
    if teacher["name"].startswith("./") and files.exists(run_url):
        located = text_files.read_json(run_url)["recipe"].get("generation", {}).get("teacher")
        if located and located["revision"] == teacher["revision"]:
            teacher = located
    return hub.ModelRef(teacher["name"], teacher["revision"])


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
            yield from examples.shuffled(rng)

    streams = [repeat(examples) for examples, _ in parts]
    remaining = [count for _, count in parts]
    while any(remaining):
        (index,) = rng.choices(range(len(parts)), remaining)
        remaining[index] -= 1
        yield next(streams[index])
