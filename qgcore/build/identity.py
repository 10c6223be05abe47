"""Whether a job is the one that a folder already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from qgcore.build.job import Job
from qgcore.inputs.finding import Input
from qgcore.storage import files, formats


def difference(stored: Mapping[str, Any], job: Job) -> str | None:
    """The first between the job and the `recipe` and `inputs` of a manifest or a run record."""
    before = [Input(**source) for source in stored["inputs"]]
    return formats.first_difference(stored["recipe"], job.recipe()) or _input_difference(before, job)


def with_checksums(job: Job) -> Job:
    """A stamp changes when a file is merely touched, so a run records its inputs' checksums too."""
    return replace(job, inputs=tuple(replace(source, checksum=_checksum(source, job)) for source in job.inputs))


def _input_difference(before: Sequence[Input], job: Job) -> str | None:
    old, new = ({source.url: source for source in inputs} for inputs in (before, job.inputs))
    for url in old | new:
        if url not in new or url not in old:
            return f"the input {url} is {'new' if url in new else 'gone'}"
    if list(old) != list(new):
        return "the inputs were in another order"
    for url, source in old.items():
        if source.stamp != new[url].stamp and not (source.checksum and source.checksum == _checksum(new[url], job)):
            return f"the input {url} has changed"
    return None


def _checksum(source: Input, job: Job) -> str | None:
    """None where the stamp is one already."""
    return None if job.downloads or source.kind == "corpus" else source.checksum or files.checksum(source.url)
