"""Scoring any generator's questions against references, from files."""

from typing import Any

from qgcore.errors import InputError
from qgcore.metrics.overlap import overlap_scores
from qgcore.storage import text_files


def score_lines(hypotheses: str, references: str, sources: str | None) -> dict[str, Any]:
    """Of any generator's output: files with a question a line, split on white space as they are."""
    columns, urls = [], list(filter(None, (hypotheses, references, sources)))
    for url in urls:
        with text_files.open_text(url) as file:
            columns.append([" ".join(line.split()) for line in file])
    while columns[1] and not columns[1][-1]:  # an empty hypothesis counts; empty lines at the end do not
        columns[1].pop()
    if not (count := len(columns[1])):
        raise InputError(f"{references}: is empty; give a question a line")
    for url, lines in zip(urls, columns, strict=True):
        if len(lines) < count or any(lines[count:]):
            raise InputError(f"{url}: has {len(lines)} lines, and {references} {count}; give matching files")
    return overlap_scores(columns[0][:count], columns[1], columns[2][:count] if sources else None)
