"""Phase 1. Each split of the input gives staged parts: a file of paragraphs, and a file of their keys."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.build import buckets, given_answers
from qgcore.build.activity import Heartbeat
from qgcore.build.commit_log import SELECTED, Commit, CommitLog
from qgcore.build.job import Job
from qgcore.corpus import ids, schema
from qgcore.counters import Counters
from qgcore.errors import InputError, PivotQAError
from qgcore.inputs import answers, folders
from qgcore.inputs.choice import UNMATCHED, load_choice
from qgcore.inputs.documents.paragraphs import body
from qgcore.inputs.exclusion import Exclusions, load_exclusions
from qgcore.inputs.reading import READ, UNREAD, Reading, read_split
from qgcore.inputs.splits import Split
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, Paragraph
from qgcore.storage import formats, parallel, parquet
from qgcore.text import count_words
from qgcore.wiki.errors import DamagedDump

PHASE, SUMMARY = "extract", "extracted"
PART_GROUPS = 10  # a part's row groups: only its keys and its packed text are held in memory
MOST_FAILED_PAGES, MOST_BAD_ROWS = 0.01, 0.2  # as shares; the first few of each are always allowed

_ALWAYS_ALLOWED = 5
_LINE_WORDS = 20  # a line of so many is a paragraph, and no wrapped part of one
_FAILED_PAGES = ("failed", "too_deep", "malformed")
# A part is read once.
_QUICK = {"compression": "lz4", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}


def extract_split(job: Job, split: Split) -> None:
    log, (key,) = job.log, split_keys(job, [split]).values()
    if job.earlier:
        _adopt_earlier_commit(log, split.name, key)
    if log.read_sound(PHASE, split.name, _staged_files, key):
        return
    if job.earlier and split.kind != "corpus" and log.names(SELECTED):
        raise InputError(f"{job.output}: has lost paragraphs that an earlier release read for it; pass --overwrite")
    counters, damage, parts = Counters(), list[str](), []
    wanted = wanted_paragraphs(job, split, counters, Heartbeat(log, PHASE, split.name).advance)
    paragraphs = _up_to_damage(wanted, damage)
    while part := _stage_part(log, paragraphs, job.extraction.seed):
        parts.append(part)
    log.commit(PHASE, split.name, {"parts": parts, "damage": damage, **counters.to_json()}, key)


def _adopt_earlier_commit(log: CommitLog, name: str, key: str) -> None:
    """The first release's commits have no key, and do not count their buckets' rows."""
    if earlier := log.read_sound(PHASE, name, _staged_files):
        for part in earlier["parts"]:
            part["bucket_rows"] = [len(buckets.read(log.url(part["keys"]), at)) for at in range(buckets.BUCKETS)]
        log.replace(PHASE, name, earlier, key)


def split_keys(job: Job, splits: Sequence[Split]) -> dict[str, str]:
    """By name, a digest of all that decides each one's paragraphs. So its commit outlives a mend of another file."""
    recipe = job.recipe()["extraction"]
    contents = {found.url: [found.checksum or found.stamp, found.reading] for found in job.inputs}
    return {s.name: formats.digest([recipe, asdict(s), [contents.get(url) for url in s.urls]]) for s in splits}


def wanted_paragraphs(
    job: Job, split: Split, counters: Counters, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    exclusions = load_exclusions(job.excluded, single_titles=bool(split.dump))
    choice = load_choice(job.included, job.extraction.category)
    fewest, most = job.extraction.word_limits(split.kind)
    asked = job.extraction
    reading = Reading(asked.text_column, asked.encoding, asked.passage_target(), choice, asked.answers_column)
    for paragraph in read_split(split, reading, counters, on_bytes):
        words = count_words(
            body(paragraph) if split.kind == "document" else paragraph.text, single_spaced=bool(split.dump)
        )
        if words < fewest:
            counters.add("paragraphs", "too_short")
        elif words > most or len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
            counters.add("paragraphs", "too_long")
        elif reason := _exclusion(exclusions, paragraph):
            counters.add("paragraphs", reason)
        else:
            yield paragraph


def _exclusion(exclusions: Exclusions, paragraph: Paragraph) -> str | None:
    """An excluded paragraph may be a small part of a merged passage."""
    lines = paragraph.text.split("\n")
    texts = [paragraph.text, *(line for line in lines if len(lines) > 1 and count_words(line) >= _LINE_WORDS)]
    return next(filter(None, (exclusions.reason(paragraph.title, text) for text in texts)), None)


def _up_to_damage(paragraphs: Iterator[Paragraph], damage: list[str]) -> Iterator[Paragraph]:
    try:
        yield from paragraphs
    except DamagedDump as error:  # what came before it is committed, so that --allow-partial need not read it again
        damage.append(str(error))


def _stage_part(log: CommitLog, paragraphs: Iterator[Paragraph], seed: int) -> dict[str, Any] | None:
    sink, groups = pa.BufferOutputStream(), list[pa.Table]()
    with pq.ParquetWriter(sink, schema.PARAGRAPHS, **_QUICK) as writer:
        while len(groups) < PART_GROUPS and (group := list(islice(paragraphs, parquet.ROW_GROUP_ROWS))):
            own_ids = [ids.paragraph_id(paragraph.text) for paragraph in group]
            columns = dict(zip(Paragraph._fields, zip(*group, strict=True), strict=True))
            table = pa.table({"id": own_ids, **columns}, schema=schema.PARAGRAPHS)
            writer.write_table(table)
            ranks = pa.array([ids.sample_rank(seed, id_) for id_ in own_ids], pa.uint64())
            keys = table.select(["id", "document_id", "position"]).append_column("rank", ranks)
            groups.append(given_answers.with_answers(keys, group))
    if not groups:
        return None
    keys = pa.concat_tables(groups)
    keys = keys.append_column("row", pa.array(range(len(keys)), pa.int64()))
    staged = {"paragraphs": log.stage(sink.getvalue().to_pybytes()), "keys": log.stage(buckets.to_bytes(keys))}
    return {"rows": len(keys), "bucket_rows": buckets.sizes(keys), **staged}


def _staged_files(commit: Commit) -> list[str]:
    return [part[kind] for part in commit["parts"] for kind in ("paragraphs", "keys")]


def summarise(job: Job, keys: dict[str, str]) -> None:
    """Prove that every split is done, and leave one record of them all for the later phases.

    Its parts are in input order, and `first` numbers a part's first row among the rows of them all.
    """
    counters, parts, damage, rows, bucket_rows = Counters(), [], [], 0, [0] * buckets.BUCKETS
    for commit in parallel.thread_map(lambda name: job.log.require(PHASE, name, keys[name]), keys):
        counters.merge(commit)
        damage += commit["damage"]
        for part in commit["parts"]:
            bucket_rows = list(map(sum, zip(bucket_rows, part.pop("bucket_rows"), strict=True)))
            parts.append({**part, "first": rows})
            rows += part["rows"]
    faults = [
        *map(InputError, damage),
        *_too_many_failures(counters, rows),
        *_mostly_unread(counters),
        *_mostly_unfound(counters),
    ]
    if faults and not job.extraction.allow_partial:
        remedy = "mend or fetch the input again, or keep what was read with --allow-partial"
        raise type(faults[0])(f"{faults[0]}; {remedy}")
    _require_chosen(job, counters)
    summary = {"parts": parts, "rows": rows, "bucket_rows": bucket_rows, "partial": list(map(str, faults))}
    job.log.replace(SUMMARY, SUMMARY, summary | counters.to_json())


def read_summary(log: CommitLog) -> Commit:
    return log.require(SUMMARY, SUMMARY)


def _require_chosen(job: Job, counters: Counters) -> None:
    if (choice := load_choice(job.included, job.extraction.category)) and not choice.count_unmatched(counters):
        names = [*choice.categories, *counters.examples[f"{UNMATCHED}/titles"]]
        asked = ", ".join(map(repr, names[:3])) + (" or the others" if names[3:] else "")
        remedy = "check the spelling; redirects, subcategories and categories that a template adds are not followed"
        raise InputError(f"no article was chosen by {asked}; {remedy}")


def _too_many_failures(counters: Counters, staged_rows: int) -> Iterator[PivotQAError]:
    pages, paragraphs = counters.counts["pages"], counters.counts["paragraphs"]
    failed = Counter({reason: pages[reason] for reason in _FAILED_PAGES})
    tried = failed.total() + pages["article"]
    if failed.total() > _allowed(MOST_FAILED_PAGES, tried):
        example = counters.examples[f"pages/{failed.most_common(1)[0][0]}"][0]
        share = f"{failed.total():,} of {tried:,} pages, over {MOST_FAILED_PAGES:.0%}"
        yield PivotQAError(f"the cleaner failed on {share}, such as {example!r}")
    if (bad := paragraphs["bad_row"]) > _allowed(MOST_BAD_ROWS, read := paragraphs.total() + staged_rows):
        share = f"{bad:,} of {read:,} rows cannot be read, over {MOST_BAD_ROWS:.0%}"
        yield InputError(f"{counters.examples['paragraphs/bad_row'][0]}; {share}")


def _mostly_unread(counters: Counters) -> Iterator[InputError]:
    """It takes the counts by folder out of the counters."""
    read, unread = (counters.counts.pop(group, Counter()) for group in (READ, UNREAD))
    other = counters.examples.get(f"pages/{folders.OTHER_FORMAT}", [])
    causes = [
        *counters.examples.get(f"pages/{folders.UNREADABLE}", []),
        *(f"{name}: this format is not read" for name in other),
    ]
    for folder, count in unread.items():
        if count > read[folder]:
            cause = next(cause for cause in causes if cause.startswith(folders.printable_name(folder)))
            share = f"{count:,} of its {count + read[folder]:,} documents and tables cannot be read"
            yield InputError(f"{folder}: {share}, such as {cause}")


def _mostly_unfound(counters: Counters) -> Iterator[InputError]:
    """As where the wrong column was named."""
    counts = counters.counts["answers"]
    lost = Counter({reason: counts[reason] for reason in (answers.NOT_IN_TEXT, answers.UNREADABLE)})
    if lost.total() > counts.total() / 2:
        example = counters.examples[f"answers/{lost.most_common(1)[0][0]}"][0]
        yield InputError(f"{example}; {lost.total():,} of {counts.total():,} answers are not in their row's text")


def _allowed(share: float, total: int) -> float:
    """Of a small input, a few may fail, but never most."""
    return max(share * total, min(_ALWAYS_ALLOWED, total / 2))
