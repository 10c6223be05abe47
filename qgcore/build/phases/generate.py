"""Phase 4. Read a shard's paragraphs, and give them scored candidates: new ones, or those written before."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from qgcore.build import given_answers
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import reuse, select
from qgcore.build.phases.input_checks import ALLOWED_FAILURES
from qgcore.build.phases.plan import Shard
from qgcore.counters import Counters
from qgcore.errors import PivotQAError, is_out_of_memory, require_balance
from qgcore.inputs.gold import load_given_pairs
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.server.session import Session
from qgcore.pairs.stored import paragraphs_by_id
from qgcore.paragraph import Paragraph, Span
from qgcore.storage import files, parquet

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

_PARAGRAPHS_SCORED_AT_ONCE = {"cpu": 32, "cuda": 1024}
_MAX_EXAMPLE_CHARACTERS = 300


@dataclass(frozen=True)
class ShardContent:
    """A shard's text and candidates. It passes only between fused steps, never through a shuffle."""

    shard: Shard
    paragraphs: pa.Table
    candidates: dict[str, list[Candidate]] | None = None  # by paragraph id; None until they are written
    failed: dict[str, str] = field(default_factory=dict)  # by paragraph id, what a model raised on it
    precisions: frozenset[str] = frozenset()  # of the models that have worked on it
    spent: Counters = field(default_factory=Counters)  # by the writer
    answers: dict[str, tuple[Span, ...]] = field(default_factory=dict)  # by paragraph id, the user's own


def needs_models(job: Job, shard: Shard) -> bool:
    """Tell whether a model must run on a shard before it can be committed."""
    if not shard.sources:
        return job.runs_models
    return any(job.rescores(reuse.source_shard(job, source)[0]) for source in shard.sources)


def read_shard(job: Job, shard: Shard) -> ShardContent:
    """Read a shard's paragraphs, with the candidates that a reused corpus or a gold file has for them."""
    content = ShardContent(shard, _read_paragraphs(job.log, shard))
    if job.extraction.answers_column:
        selected = tuple(job.log.url(commit["kept"]) for commit in select.commits(job.log) if commit["kept"])
        content = replace(content, answers=given_answers.read_answers(selected, content.paragraphs["id"]))
        require_balance(f"{job.output}: {shard.name}", planned=shard.rows, with_answers=len(content.answers))
    if job.has_given_pairs:
        return replace(content, candidates=given_candidates(job, paragraphs_by_id(content.paragraphs)))
    if not shard.sources:
        return content

    candidates = reuse.read_candidates(job, shard.sources, paragraphs_by_id(content.paragraphs))
    entries = [reuse.source_shard(job, source)[1] for source in shard.sources]
    failed_before = () if job.can_write else (id_ for entry in entries for id_ in entry.get("failed", ()))
    return replace(
        content,
        candidates=candidates,
        failed={id_: "as in the input" for id_ in failed_before if id_ in candidates},
        precisions=frozenset(name for entry in entries for name in entry.get("precision", ["unknown"])),
    )


def given_candidates(job: Job, paragraphs: Mapping[str, Paragraph]) -> dict[str, list[Candidate]]:
    """Look up the pairs that the job's gold files have for these paragraphs, by the paragraph's id."""
    versioned_urls = tuple((source.url, source.checksum or source.stamp) for source in job.inputs)
    given = load_given_pairs(versioned_urls, job.keeps_input_whole).pairs
    return {
        id_: [
            Candidate(paragraph, pair.start, pair.end, pair.question, other_answers=pair.other_answers)
            for pair in given[paragraph.text]
        ]
        for id_, paragraph in paragraphs.items()
    }


def with_scored_candidates(
    content: ShardContent, job: Job, maker: "PairMaker", on_progress: Callable[[float], None]
) -> ShardContent:
    """Write and score the candidates that a shard lacks. A paragraph on which a model raises costs only itself."""
    paragraphs = paragraphs_by_id(content.paragraphs)
    for id_, answers in content.answers.items():
        paragraphs[id_] = paragraphs[id_]._replace(answers=answers)
    ids = list(paragraphs)
    candidates = dict(content.candidates or {id_: [] for id_ in ids})
    session = _open_session(job, content.shard)

    def write(batch: Sequence[str]) -> None:
        written = maker.candidates([paragraphs[id_] for id_ in batch], on_progress, session=session)
        candidates.update(zip(batch, written, strict=True))

    def score(batch: Sequence[str]) -> None:
        scored = iter(maker.score([candidate for id_ in batch for candidate in candidates[id_]], session))
        for id_ in batch:
            candidates[id_] = list(islice(scored, len(candidates[id_])))
        on_progress(len(batch))

    if content.candidates is None:
        maker.writer()  # a model that does not load is no paragraph's fault
        errors = _isolate_errors(write, ids)
    else:
        size = _PARAGRAPHS_SCORED_AT_ONCE[maker.hardware.device.type]
        batches = (ids[start : start + size] for start in range(0, len(ids), size))
        errors = (error for batch in batches for error in _isolate_errors(score, batch))
    failed = _collect_failures(errors, job, content.shard, paragraphs)  # the work is done as `errors` is read

    has_unanswerable = any(pair.is_made_unanswerable for pairs in candidates.values() for pair in pairs)
    if maker.generation.selection.unanswerable and not has_unanswerable:
        scored_ids = [id_ for id_ in ids if id_ not in failed]
        extended = maker.with_unanswerable([candidates[id_] for id_ in scored_ids])
        candidates.update(zip(scored_ids, extended, strict=True))
    return replace(
        content,
        candidates=candidates,
        failed=content.failed | failed,
        precisions=content.precisions | {str(maker.hardware)},
        spent=session.counters,
    )


def _open_session(job: Job, shard: Shard) -> Session:
    """Open a shard's session with any server. Its errors are commoner than a model's, so a small shard allows more."""
    max_failed = max(1, job.checks.max_failed_share * shard.rows, min(ALLOWED_FAILURES, shard.rows / 2))
    return Session(work_folder=job.log.work_folder, shard=shard.name, max_failed=max_failed)


def _collect_failures(
    errors: Iterable[tuple[str, Exception]], job: Job, shard: Shard, paragraphs: Mapping[str, Paragraph]
) -> dict[str, str]:
    """Describe the error of each paragraph on which a model raised, by its id. Too many of them stop the job."""
    max_share = job.checks.max_failed_share
    failed = {}
    for id_, error in errors:
        name = paragraphs[id_].title or paragraphs[id_].document_id
        failed[id_] = f"{name}: {type(error).__name__}: {error}"[:_MAX_EXAMPLE_CHARACTERS]
        if len(failed) > max(1, max_share * shard.rows):
            share = f"over {100 * max_share:g}% of its paragraphs"
            raise PivotQAError(f"{shard.name}: the model failed on {share}, such as {failed[id_]}") from error
    return failed


def _read_paragraphs(log: CommitLog, shard: Shard) -> pa.Table:
    """Read a shard's rows from the staged parts. Only the row groups that hold one of them are read."""
    first_byte = shard.start // 8
    bitmap = files.read_bytes(log.url(shard.bitmap), first_byte, (shard.stop + 7) // 8)
    rows = np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8))) + first_byte * 8
    rows = rows[(rows >= shard.start) & (rows < shard.stop)]
    tables = []
    for part in shard.parts:
        with parquet.open_parquet(log.url(part.path)) as file:
            start = part.first
            for group in range(file.num_row_groups):
                stop = start + file.metadata.row_group(group).num_rows
                wanted = rows[rows.searchsorted(start) : rows.searchsorted(stop)]
                if len(wanted):
                    tables.append(file.read_row_group(group, use_threads=False).take(wanted - start))
                start = stop
    require_balance(f"{log.folder}: {shard.name}", planned=shard.rows, read=sum(map(len, tables)))
    return pa.concat_tables(tables)


def _isolate_errors(work: Callable[[Sequence[str]], None], ids: Sequence[str]) -> Iterator[tuple[str, Exception]]:
    """Run `work` on some ids. If it raises, halve them until each id at fault stands alone, and yield its error."""
    try:
        work(ids)
        return
    except Exception as error:
        if isinstance(error, OSError | PivotQAError) or is_out_of_memory(error):  # the machine's fault, or a server's
            raise
        if len(ids) == 1:
            yield ids[0], error
            return
    middle = len(ids) // 2
    yield from _isolate_errors(work, ids[:middle])
    yield from _isolate_errors(work, ids[middle:])
