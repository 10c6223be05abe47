"""The user's own answers on their way through a job. They travel in the files of keys, where duplicates meet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from qgcore.counters import Counters
from qgcore.inputs.answers import FOUND
from qgcore.paragraph import Paragraph, Span
from qgcore.storage import formats, parquet

COLUMN = "answers"

_SPANS = pa.list_(pa.list_(pa.int32()))


def with_answers(keys: pa.Table, paragraphs: Sequence[Paragraph]) -> pa.Table:
    """Add the paragraphs' answers to their keys. A job's paragraphs all have answers, or none has."""
    if not paragraphs[0].answers:
        return keys
    return keys.append_column(COLUMN, pa.array([paragraph.answers for paragraph in paragraphs], _SPANS))


def merge_duplicates(distinct: pa.Table, keys: pa.Table, counters: Counters) -> pa.Table:
    """Give each row of `distinct` the answers of all the `keys` that have its id, and count the repeated ones."""
    spans: defaultdict[str, set[Span]] = defaultdict(set)
    total = 0
    for id_, answers in zip(keys["id"].to_pylist(), keys[COLUMN].to_pylist(), strict=True):
        spans[id_].update(map(tuple, answers))
        total += len(answers)
    counters.add("answers", "repeated", total - sum(map(len, spans.values())))
    column = pa.array([sorted(spans[id_]) for id_ in distinct["id"].to_pylist()], _SPANS)
    return distinct.drop_columns(COLUMN).append_column(COLUMN, column)


def reuse_key(id_: str, spans: Iterable[Sequence[int]]) -> str:
    """Compute a key that changes with the answers, and has the length, bucket and order of the paragraph's id."""
    return id_[:16] + formats.digest(sorted(map(tuple, spans)))


def reuse_keys(keys: pa.Table) -> pa.ChunkedArray:
    """Compute `reuse_key` for each row of a table of keys with answers."""
    return pa.chunked_array([list(map(reuse_key, keys["id"].to_pylist(), keys[COLUMN].to_pylist()))])


def read_answers(selected: tuple[str, ...], ids: pa.ChunkedArray) -> dict[str, tuple[Span, ...]]:
    """Read some paragraphs' answers, by their ids, from the files that the select phase staged."""
    table = _load(selected)
    rows = table.filter(pc.is_in(table["id"], ids.combine_chunks())).to_pylist()
    return {row["id"]: tuple(map(tuple, row[COLUMN])) for row in rows}


@lru_cache(maxsize=1)
def _load(urls: tuple[str, ...]) -> pa.Table:
    """Load all answers once in each process, as a shard's ids lie in every bucket. It takes 50 bytes a paragraph."""
    return pa.concat_tables(parquet.read_table(url).select(["id", COLUMN]) for url in urls)


def count_left_out(counters: Counters) -> None:
    """Count, at the end of a job, the answers that were found and then left out with their paragraph."""
    answers = counters.counts["answers"]
    counters.add("answers", "paragraph_left_out", answers.pop(FOUND, 0) - answers["asked"] - answers["repeated"])
