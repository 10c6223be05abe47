"""The spans of a job's large tables, kept in its folder so that only its first launch has to count their rows."""

from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from qgcore.build.job import Job
from qgcore.inputs import row_spans
from qgcore.inputs.finding import Input
from qgcore.inputs.row_spans import SizedSpan
from qgcore.inputs.rows import RowSpan
from qgcore.inputs.splits import Split, split_inputs
from qgcore.storage import files, formats

_PHASE = "spans"


class CountedTables:
    """A planner of splits that reuses earlier counts. The job's inputs must have their checksums."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._counted: dict[str, list[SizedSpan]] = {}

    def splits(self) -> list[Split]:
        """Cut the job's inputs into splits. There are none if the graph has yet to copy its dump."""
        if self._job.downloads:
            return []
        return split_inputs(self._job.inputs, self._job.extraction.text_column, self._plan_spans)

    def save(self, claimed: Job) -> None:
        """Store the counts, once the job has claimed its folder."""
        for key, spans in self._counted.items():
            claimed.log.replace(_PHASE, key, {"spans": [[asdict(span), size] for span, size in spans]}, key)

    def _plan_spans(self, table: Input, text_column: str | None) -> list[SizedSpan]:
        key = formats.digest([table.checksum or table.stamp, text_column, row_spans.SPAN_BYTES, version("pivotqa")])
        record = self._job.log.read(_PHASE, key, key)
        if record:
            spans = [(_parse_span(span), size) for span, size in record["spans"]]
        else:
            spans = row_spans.plan_spans(table.url, text_column)
        if spans or files.size(table.url) > row_spans.SPAN_BYTES:  # a smaller table was not counted
            self._counted[key] = spans
        return spans


def _parse_span(stored: dict[str, Any]) -> RowSpan:
    return replace(RowSpan(**stored), earlier=tuple(map(tuple, stored["earlier"])))
