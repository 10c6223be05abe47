"""Phase 4. Read a shard's paragraphs, and give them scored candidates: new ones, or those written before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from qgcore.build import given_answers, previous
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import select
from qgcore.build.phases.plan import Shard
from qgcore.counters import Counters
from qgcore.errors import PivotQAError, is_out_of_memory, require_balance
from qgcore.inputs.gold import load_given_pairs
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.stored import paragraphs_by_id
from qgcore.paragraph import Span
from qgcore.storage import files, parquet

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

MOST_FAILED = 0.01  # of a shard's paragraphs; one is always allowed

_SCORED_AT_ONCE = {"cpu": 32, "cuda": 1024}  # paragraphs


@dataclass(frozen=True)
class ShardContent:
    """It passes only between fused steps, never through a shuffle."""

    shard: Shard
    paragraphs: pa.Table
    candidates: dict[str, list[Candidate]] | None = None  # by paragraph id; None until they are written
    failed: dict[str, str] = field(default_factory=dict)  # by paragraph id, what a model raised on it
    precisions: frozenset[str] = frozenset()  # of the models that have worked on it
    spent: Counters = field(default_factory=Counters)  # by the writer
    answers: dict[str, tuple[Span, ...]] = field(default_factory=dict)  # by paragraph id, the user's own


def needs_models(job: Job, shard: Shard) -> bool:
    if job.generation and job.has_given_pairs:
        return bool(job.generation.scorers)
    if job.previous and shard.sources:
        adds_unanswerable = (
            job.generation and job.generation.selection.unanswerable and not job.previous.same_unanswerable
        )
        return bool(job.previous.scorers_to_run or adds_unanswerable)
    return job.generation is not None


def read_shard(job: Job, shard: Shard) -> ShardContent:
    """With the candidates that the previous corpus or the input has for it."""
    content = ShardContent(shard, _read_paragraphs(job.log, shard))
    if job.extraction.answers_column:
        selected = tuple(job.log.url(commit["kept"]) for commit in select.commits(job.log) if commit["kept"])
        content = replace(content, answers=given_answers.read_answers(selected, content.paragraphs["id"]))
        require_balance(f"{job.output}: {shard.name}", planned=shard.rows, with_answers=len(content.answers))
    if job.has_given_pairs:
        given = load_given_pairs(tuple((source.url, source.stamp) for source in job.inputs)).pairs
        paragraphs = paragraphs_by_id(content.paragraphs)
        candidates = {id_: [Candidate(own, *pair) for pair in given[own.text]] for id_, own in paragraphs.items()}
        return replace(content, candidates=candidates)
    if not (job.previous and shard.sources):
        return content
    sources = [previous.shards_of(job.previous)[index] for index in shard.sources]
    candidates = previous.candidates(job.previous, sources, paragraphs_by_id(content.paragraphs))
    # Only a job that cannot write takes these from the previous corpus.
    failed = {id_: "as in the input" for source in sources for id_ in source.get("failed", ()) if id_ in candidates}
    precisions = frozenset(name for source in sources for name in source.get("precision", ["unknown"]))
    return replace(content, candidates=candidates, failed=failed, precisions=precisions)


def _read_paragraphs(log: CommitLog, shard: Shard) -> pa.Table:
    """Only the row groups that hold a selected row are read."""
    first_byte = shard.start // 8
    bitmap = files.read_bytes(log.url(shard.bitmap), first_byte, (shard.stop + 7) // 8)
    rows = np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8))) + first_byte * 8
    rows = rows[(rows >= shard.start) & (rows < shard.stop)]
    tables = []
    for part in shard.parts:
        with parquet.open_parquet(log.url(part.path)) as file:
            first = part.first
            for group in range(file.num_row_groups):
                stop = first + file.metadata.row_group(group).num_rows
                if len(own := rows[rows.searchsorted(first) : rows.searchsorted(stop)]):
                    tables.append(file.read_row_group(group, use_threads=False).take(own - first))
                first = stop
    require_balance(f"{log.folder}: {shard.name}", planned=shard.rows, read=sum(map(len, tables)))
    return pa.concat_tables(tables)


def with_scored_candidates(
    content: ShardContent, maker: "PairMaker", on_progress: Callable[[float], None]
) -> ShardContent:
    """A paragraph on which a model raises costs only itself."""
    paragraphs, failed, spent = paragraphs_by_id(content.paragraphs), dict[str, str](), Counters()
    paragraphs |= {id_: paragraphs[id_]._replace(answers=own) for id_, own in content.answers.items()}
    ids, candidates = list(paragraphs), content.candidates or {id_: [] for id_ in paragraphs}

    def write(some: Sequence[str]) -> None:
        written = maker.candidates([paragraphs[id_] for id_ in some], on_progress, spent)
        candidates.update(zip(some, written, strict=True))

    def score(some: Sequence[str]) -> None:
        maker.score([candidate for id_ in some for candidate in candidates[id_]])
        on_progress(len(some))

    def give_up(id_: str, error: Exception) -> None:
        failed[id_] = f"{paragraphs[id_].title or paragraphs[id_].document_id}: {type(error).__name__}: {error}"[:300]
        if len(failed) > max(1, MOST_FAILED * len(paragraphs)):
            share = f"over {MOST_FAILED:.0%} of its paragraphs"
            raise PivotQAError(f"{content.shard.name}: the model failed on {share}, such as {failed[id_]}") from error

    if content.candidates is None:
        maker.writer()  # a model that does not load is no paragraph's fault
        _bisecting(write, ids, give_up)
    else:
        step = _SCORED_AT_ONCE[maker.hardware.device.type]
        for at in range(0, len(ids), step):
            _bisecting(score, ids[at : at + step], give_up)
    if maker.generation.selection.unanswerable and all(one.has_answer for own in candidates.values() for one in own):
        maker.add_unanswerable([candidates[id_] for id_ in ids if id_ not in failed])
    precisions = content.precisions | {str(maker.hardware)}
    return replace(content, candidates=candidates, failed=content.failed | failed, precisions=precisions, spent=spent)


def _bisecting(
    work: Callable[[Sequence[str]], None], ids: Sequence[str], give_up: Callable[[str, Exception], None]
) -> None:
    try:
        return work(ids)
    except Exception as error:
        if isinstance(error, OSError | PivotQAError) or is_out_of_memory(error):  # the machine's fault, or a server's
            raise
        if len(ids) == 1:
            return give_up(ids[0], error)
    _bisecting(work, ids[: len(ids) // 2], give_up)
    _bisecting(work, ids[len(ids) // 2 :], give_up)
