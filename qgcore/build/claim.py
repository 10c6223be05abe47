"""Claiming an output folder for a job: a new run, a resumed one, or a refusal."""

import re

from qgcore.build.job import Job
from qgcore.corpus.reading import DATA_CARD, MANIFEST, REPORT, WORK, read_manifest
from qgcore.corpus.schema import FORMAT_VERSION, TABLES
from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files

_OWN_FILE = re.compile(r"shard-\d{6,}\.parquet")


def claim(job: Job, splits: int, *, overwrite: bool) -> bool:
    """Make the folder ready for the job's graph. False if the job is already finished there.

    `splits` is how many pieces the inputs make, which unfinished work must agree with too.
    """
    store, identity = job.store, job.identity()
    run = {"format_version": FORMAT_VERSION, **identity, "splits": splits, "shard_size": job.extraction.shard_size}
    run["previous"] = job.previous and job.previous.stamp
    finished, started = files.exists(f"{job.output}/{MANIFEST}"), files.exists(store.url("run.json"))
    if finished:
        manifest = read_manifest(job.output)
        difference = formats.first_difference({key: manifest[key] for key in identity}, identity)
        if manifest.get("partial") and not job.extraction.allow_partial:
            difference = difference or "it was built with --allow-partial"
    elif started:
        stored = formats.checked(text_files.read_json(store.url("run.json")), FORMAT_VERSION, store.url("run.json"))
        difference = formats.first_difference(stored, run)
        overwrite |= not store.names("extract")  # there is nothing to lose
    else:
        difference = None
        if taken := [table for table in TABLES if files.names_in(f"{job.output}/{table}")]:
            raise InputError(f"{job.output}: holds a {taken[0]} folder that is not pivotqa's; choose another output")
        if taken := [name for name in (REPORT, DATA_CARD) if files.exists(f"{job.output}/{name}")]:
            raise InputError(f"{job.output}: holds a {taken[0]} that is not pivotqa's; choose another output")

    if overwrite:
        _clear(job)
    elif difference:
        raise InputError(f"{job.output}: holds another run ({difference}); choose another output, or pass --overwrite")
    elif finished:
        return False
    files.write_json(store.url("run.json"), run)
    store.forget_last_launch()
    return True


def _clear(job: Job) -> None:
    """Remove only what pivotqa wrote, in an order that a kill cannot turn into a corpus with holes."""
    files.write_json(job.store.url("run.json"), {"format_version": FORMAT_VERSION, "state": "being overwritten"})
    for name in (MANIFEST, REPORT, DATA_CARD):
        files.remove(f"{job.output}/{name}")
    for table in TABLES:
        for name in filter(_OWN_FILE.fullmatch, files.names_in(f"{job.output}/{table}")):
            files.remove(f"{job.output}/{table}/{name}")
    for name in sorted(set(files.names_in(f"{job.output}/{WORK}")) - {"run.json"}, key="extract".__eq__):
        files.remove(job.store.url(name))
