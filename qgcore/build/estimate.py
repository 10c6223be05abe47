"""What a corpus job would take: measured on a small sample of it, or guessed from sizes. Nothing is written."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from qgcore.build.input_sample import InputSize, draw_sample
from qgcore.build.job import Job
from qgcore.build.phases import reuse
from qgcore.build.phases.generate import given_candidates
from qgcore.build.previous import shards_of
from qgcore.corpus import schema, shard_files
from qgcore.counters import Counters
from qgcore.metrics.language import foreign_warning, is_foreign
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.server.session import Session
from qgcore.pairs.stored import pair_tables, paragraphs_by_id
from qgcore.pairs.writer import has_pivot_questions
from qgcore.pairs.writers.server import ServerSpec
from qgcore.paragraph import Paragraph
from qgcore.pivot.settings import Decoding
from qgcore.progress import log
from qgcore.runtime.workload import guess_seconds, spread
from qgcore.storage import hub, parquet

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

_TIMED_CANDIDATES = {"cpu": 192, "cuda": 8000}
_LEAST_TIMED = 12  # paragraphs
_TIMED_ON_A_SERVER = 12  # its requests may be paid for
_PAID_FOR = ("requests", "tokens")  # groups of counts

# What is usual, for a guess.
_READ_BYTES_A_SECOND = 3e6
_KEPT_SHARE = 0.7
_CANDIDATE_COST = 0.15  # for each weight of its models, against a reader that answers one question in float32
_TEACHER_COST = 0.5  # it reads each question with the whole paragraph
_SERVER_SECONDS = 0.25  # for each candidate
_STORED_TEXT = 0.42  # bytes for each character, in each table
_CANDIDATE_BYTES = 90
_LABEL_BYTES = 130
_STAGED_TEXT = 0.7  # bytes for each character
_STAGED_KEY_BYTES = 110
_REPORT_BYTES = 100_000


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The size of a whole corpus, and the work that it takes one worker."""

    size: InputSize
    pairs: int = 0
    bytes: int
    reading_seconds: float
    generating_seconds: float = 0.0
    # The rest is known only from a measurement.
    opening_seconds: float = 0.0  # to split the input and index what is excluded
    loading_seconds: float = 0.0  # of the models
    splits: int = 1
    sample_pairs: Sequence[dict[str, Any]] = ()  # kept rows, which can stand in for the corpus
    sample_spent: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the requests and tokens of a server
    spent: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the same for the whole job
    basis: str = ""

    @property
    def staged_bytes(self) -> int:
        """The disk for every paragraph that is read, sampled or not, which is freed when the corpus is finished."""
        return round(self.size.available * (self.size.characters * _STAGED_TEXT + _STAGED_KEY_BYTES))


@dataclass
class _Timed:
    """A few paragraphs with their judged candidates, and the seconds that those took."""

    paragraphs: dict[str, Paragraph]
    judged: list[Candidate]
    seconds: float
    spent: Counters

    def scaled(self, amount: float, paragraphs: int) -> float:
        return amount * paragraphs / max(1, len(self.paragraphs))

    def tables(self) -> dict[str, pa.Table]:
        return pair_tables(self.judged) | {"paragraphs": _paragraph_table(self.paragraphs)}


def token_budget(job: Job) -> int | None:
    """Return the most tokens that the job may use, if it has a limit."""
    writer = job.generation and job.generation.writer
    return writer.server.token_budget if isinstance(writer, ServerSpec) else None


def asks_a_server(job: Job) -> bool:
    """Tell whether the job's questions come from a server."""
    return bool(job.generation and isinstance(job.generation.writer, ServerSpec))


def guess(job: Job, size: InputSize, models: Sequence[hub.ModelRef], device: str) -> Estimate:
    """Guess what a job takes one thread or one GPU, without loading any of its `models`."""
    reading_seconds = size.bytes / _READ_BYTES_A_SECOND
    text_bytes = size.characters * _STORED_TEXT
    if not job.generation:
        return Estimate(size=size, bytes=round(size.paragraphs * text_bytes), reading_seconds=reading_seconds)
    candidates = _per_paragraph(job)
    candidate_bytes = _CANDIDATE_BYTES + (_LABEL_BYTES if "teacher" in job.generation.scorers else 0)
    seconds = _SERVER_SECONDS if asks_a_server(job) else 0.0
    for model in models:
        weights = sum(file.stat().st_size // 4 for file in hub.fetch(model).glob("*.safetensors"))
        cost = _TEACHER_COST if model == job.generation.scorers.get("teacher") else _CANDIDATE_COST
        seconds += cost * guess_seconds(weights, device, threads=1)
    is_rescored = job.previous and job.rescores(job.previous)
    return Estimate(
        size=size,
        pairs=round(size.paragraphs * candidates * _KEPT_SHARE),
        bytes=round(size.paragraphs * (2.5 * text_bytes + candidates * candidate_bytes)),
        reading_seconds=reading_seconds,
        generating_seconds=(size.paragraphs if is_rescored else size.new_paragraphs) * candidates * seconds,
    )


def measure(job: Job, threads: int = 1) -> Estimate:
    """Read some of the input and make the pairs of a few paragraphs, as one worker with these threads would."""
    started = time.perf_counter()
    sample = draw_sample(job)
    opening_seconds = time.perf_counter() - started - sample.seconds
    reading_seconds = sample.seconds / sample.share
    size = sample.size
    read = f"{sample.share:.1%} of the input read"
    if not job.generation:
        started = time.perf_counter()
        stored = _stored_bytes([_paragraph_table(sample.paragraphs)], size.paragraphs, len(sample.paragraphs), job)
        writing_seconds = (time.perf_counter() - started) * size.paragraphs / max(1, len(sample.paragraphs))
        return Estimate(
            size=size,
            bytes=stored,
            reading_seconds=reading_seconds,
            generating_seconds=writing_seconds,
            opening_seconds=opening_seconds,
            splits=sample.splits,
            basis=read,
        )
    foreign = sum(is_foreign(paragraph.text) for paragraph in sample.paragraphs.values())
    warning = foreign_warning(foreign, len(sample.paragraphs))
    if warning and has_pivot_questions(job.generation.recipe()):  # a server writes any language
        log.warning("%s", warning)

    started = time.perf_counter()
    maker = _load_models(job, threads) if job.runs_models else None
    loading_seconds = time.perf_counter() - started
    candidates = _TIMED_CANDIDATES[maker.hardware.device.type if maker else "cpu"]
    count = max(_LEAST_TIMED, candidates // _per_paragraph(job))
    if asks_a_server(job):
        count = _TIMED_ON_A_SERVER
        log.warning("this dry run asks the server about a sample of %d paragraphs, which it may charge for", count)
    parts: list[tuple[_Timed, int]] = []  # each with the number of paragraphs that it stands for
    if job.has_given_pairs:
        given = given_candidates(job, sample.paragraphs)
        paragraphs = _spread(sample.paragraphs, count)
        timed = _time_scoring(job, maker, paragraphs, [given[id_] for id_ in paragraphs])
        # Some paragraphs have one question and some have dozens, so the sample is weighed by its questions.
        questions = size.paragraphs * sum(map(len, given.values())) / len(given)
        parts.append((timed, round(len(paragraphs) * questions / len(timed.judged))))
    elif maker and job.can_write and size.new_paragraphs:
        parts.append((_time_new(job, maker, _spread(sample.paragraphs, count)), size.new_paragraphs))
    if job.previous and size.paragraphs > size.new_paragraphs:
        parts.append((_time_reused(job, maker, count), size.paragraphs - size.new_paragraphs))

    timed_count = sum(len(timed.paragraphs) for timed, _ in parts)
    machine = f"{maker.hardware if maker else 'cpu'}{' and the server' if asks_a_server(job) else ''}"
    return Estimate(
        size=size,
        pairs=round(sum(timed.scaled(len(timed.tables()["pairs"]), paragraphs) for timed, paragraphs in parts)),
        bytes=sum(_stored_bytes(list(timed.tables().values()), n, len(timed.paragraphs), job) for timed, n in parts),
        reading_seconds=reading_seconds,
        generating_seconds=sum(timed.scaled(timed.seconds, paragraphs) for timed, paragraphs in parts),
        opening_seconds=opening_seconds,
        loading_seconds=loading_seconds,
        splits=sample.splits,
        sample_pairs=[row for timed, _ in parts for row in timed.tables()["pairs"].to_pylist()],
        sample_spent=_spending([(timed, len(timed.paragraphs)) for timed, _ in parts]),
        spent=_spending(parts),
        basis=f"{read}, and {timed_count} paragraphs timed on {machine}",
    )


def _per_paragraph(job: Job) -> int:
    """Count a paragraph's candidates. Where they come with the input, the usual number stands in."""
    assert job.generation
    return job.generation.recipe().get("per_paragraph", Decoding.per_paragraph)


def _load_models(job: Job, threads: int) -> "PairMaker":
    import torch  # `extract` does without it

    from qgcore.pairs.maker import PairMaker

    assert job.generation
    torch.set_num_threads(threads)
    maker = PairMaker(job.generation)
    if job.can_write:
        maker.writer()
    return maker


def _spread(paragraphs: Mapping[str, Paragraph], count: int) -> dict[str, Paragraph]:
    return dict(spread(paragraphs.items(), count, lambda item: len(item[1].text)))


def _spending(parts: Sequence[tuple[_Timed, int]]) -> dict[str, dict[str, int]]:
    """Scale the requests and tokens of each sample to its number of paragraphs, and add them up."""
    total = Counters()
    for (timed, paragraphs), group in product(parts, _PAID_FOR):
        for name, amount in timed.spent.counts[group].items():
            total.add(group, name, round(timed.scaled(amount, paragraphs)))
    return total.to_json()["counts"]


def _time_new(job: Job, maker: "PairMaker", paragraphs: dict[str, Paragraph]) -> _Timed:
    if not asks_a_server(job):  # a server would be paid twice, and would then have these paragraphs in its cache
        maker.candidates(list(paragraphs.values())[:2])  # warms the models up
    spent = Counters()
    started = time.perf_counter()
    judged = _judge(job, maker, maker.candidates(list(paragraphs.values()), counters=spent))
    return _Timed(paragraphs, judged, time.perf_counter() - started, spent)


def _time_reused(job: Job, maker: "PairMaker | None", count: int) -> _Timed:
    """Time the pairs of some paragraphs of the previous corpus, from shards that are spread over it."""
    assert job.previous
    shards = shards_of(job.previous)
    paragraphs: dict[str, Paragraph] = {}
    sources = []
    for source in spread(range(len(shards)), 6, int):
        shard = shard_files.files_of(job.previous.url, [shards[source]])
        if not shard_files.first_damage(shard):  # the job generates a damaged shard anew, or reports it
            sources.append(source)
            paragraphs |= paragraphs_by_id(shard[0].read())
    paragraphs = _spread(paragraphs, count)
    candidates = list(reuse.read_candidates(job, sources, paragraphs).values())
    return _time_scoring(job, maker if job.rescores(job.previous) else None, paragraphs, candidates)


def _time_scoring(
    job: Job, maker: "PairMaker | None", paragraphs: dict[str, Paragraph], candidates: list[list[Candidate]]
) -> _Timed:
    flat = [candidate for pairs in candidates for candidate in pairs]
    spent = Counters()
    if maker and not asks_a_server(job):
        maker.score(flat[:4])  # warms the models up
    started = time.perf_counter()
    scored = iter(maker.score(flat, Session(spent)) if maker else flat)
    judged = _judge(job, maker, [[next(scored) for _ in pairs] for pairs in candidates])
    return _Timed(paragraphs, judged, time.perf_counter() - started, spent)


def _judge(job: Job, maker: "PairMaker | None", candidates: list[list[Candidate]]) -> list[Candidate]:
    assert job.generation
    selection = job.generation.selection
    has_unanswerable = any(pair.is_made_unanswerable for pairs in candidates for pair in pairs)
    if maker and selection.unanswerable and not has_unanswerable:
        candidates = maker.with_unanswerable(candidates)
    return [pair for pairs in candidates for pair in selection.judge(pairs)]


def _paragraph_table(paragraphs: Mapping[str, Paragraph]) -> pa.Table:
    rows = [{"id": id_, **paragraph._asdict()} for id_, paragraph in paragraphs.items()]
    return pa.Table.from_pylist(rows, schema.PARAGRAPHS)


def _stored_bytes(tables: Sequence[pa.Table], paragraphs: int, sampled: int, job: Job) -> int:
    """Scale a sample's tables to a corpus. A file of one row stands for what each file takes, whatever it holds."""
    empty = sum(len(parquet.to_bytes(table[:1])) for table in tables if len(table))
    content = sum(len(parquet.to_bytes(table)) for table in tables if len(table)) - empty
    shards = -(-paragraphs // (job.extraction.shard_size or max(8, min(-(-paragraphs // 16), 2000))))
    return round(content * paragraphs / max(1, sampled) + empty * shards) + _REPORT_BYTES
