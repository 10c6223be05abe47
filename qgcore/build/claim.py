"""Claiming an output folder for a job: a new run, a resumed one, a finished one, or a refusal.

The folder's run record is created once. It holds a token that every commit is checked against, so a run that has been
overwritten can add nothing to the one that replaced it.
"""

import json
import re
import uuid
from dataclasses import replace
from typing import Any, NamedTuple

from qgcore.build import activity
from qgcore.build.commit_log import RUN, STAGED, CommitLog
from qgcore.build.identity import difference, with_checksums
from qgcore.build.job import Job
from qgcore.build.phases import commit
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import DATA_CARD, MANIFEST, REPORT, TABLES, WORK, is_finished, read_manifest
from qgcore.errors import InputError
from qgcore.inputs.finding import Input
from qgcore.progress import log
from qgcore.storage import files, formats, parallel

_OWN_FILE = re.compile(r"shard-\d{6,}\.parquet")
_CLEARING = "being overwritten"

Run = dict[str, Any]


class Claim(NamedTuple):
    job: Job  # with the run's token, and its inputs as the run first saw them
    finished: bool


def claim(job: Job, splits: int, *, overwrite: bool, read_shards: bool = True) -> Claim:
    """Make the folder ready for the job's graph. Without `read_shards`, a finished corpus is checked by its sizes."""
    finished, run = _held(job)
    if overwrite and (finished or run):
        run = _new_run(job, splits, uuid.uuid4().hex) | {"state": _CLEARING}
        files.write_json(job.log.url(RUN), run)
    elif finished and not (run and run.get("state")):
        if _is_whole(job, run, read_shards):
            return Claim(replace(job, token=(run or {}).get("token")), True)
        files.remove_file(f"{job.output}/{MANIFEST}")
    if run is None:
        run = json.loads(files.write_once(job.log.url(RUN), files.json_bytes(_new_run(job, splits, uuid.uuid4().hex))))

    if found := _run_difference(run, job):
        if not activity.can_replace_failed_run(CommitLog(job.output, run.get("token"))):
            raise _another_run(job, found)
        # Launches that take over at once with the same job agree on the token.
        run = _new_run(job, splits, formats.digest([run.get("token"), job.identity()]))
        files.write_json(job.log.url(RUN), run)
    job = replace(job, token=run.get("token"), inputs=tuple(Input(**source) for source in run["inputs"]))
    if run.pop("state", None):
        _clear(job)
        files.write_json(job.log.url(RUN), run)
    activity.forget_last_launch(job.log)
    return Claim(job, False)


def require_claimable(job: Job) -> None:
    """Refuse a folder that holds something else, as `claim` would, and write nothing."""
    finished, run = _held(job)
    found = difference(read_manifest(job.output), job) if finished else run and _run_difference(run, job)
    if found and (finished or not activity.can_replace_failed_run(CommitLog(job.output, (run or {}).get("token")))):
        raise _another_run(job, found)


def holds_corpus_of(job: Job) -> bool:
    return is_finished(job.output) and not difference(read_manifest(job.output), job)


def _held(job: Job) -> tuple[bool, Run | None]:
    """Whether the folder has a finished corpus, and its run record."""
    # In this order, since a run that starts meanwhile writes its record before any of these.
    in_the_way, finished, run = _in_the_way(job.output), is_finished(job.output), job.log.read_run()
    if in_the_way and not (finished or run):
        raise InputError(f"{job.output}: holds a {in_the_way} that is not pivotqa's; choose another output")
    return finished, run


def _in_the_way(folder: str) -> str | None:
    names = files.list_names(folder)
    tables = [f"{table} folder" for table in TABLES if table in names and files.list_names(f"{folder}/{table}")]
    return next(iter(tables + [name for name in (REPORT, DATA_CARD) if name in names]), None)


def _work_settings(job: Job) -> Run:
    """What unfinished work must agree on, though it does not decide a corpus's rows."""
    return {"shard_size": job.extraction.shard_size, "previous": job.previous and job.previous.stamp}


def _new_run(job: Job, splits: int, token: str) -> Run:
    identity = with_checksums(job).identity()
    return {"format_version": job.format_version, "token": token, **identity, "splits": splits, **_work_settings(job)}


def _run_difference(run: Run, job: Job) -> str | None:
    if "recipe" not in run:
        return "an --overwrite of it was cut short"
    wanted = _work_settings(job)
    return difference(run, job) or formats.first_difference({key: run.get(key) for key in wanted}, wanted)


def _another_run(job: Job, found: str) -> InputError:
    return InputError(f"{job.output}: holds another run ({found}); choose another output, or pass --overwrite")


def _is_whole(job: Job, run: Run | None, read_shards: bool) -> bool:
    """Of a finished corpus. False if it has a damaged shard that the job can make again; other faults are refused."""
    manifest = read_manifest(job.output)
    if found := difference(manifest, job):
        raise _another_run(job, found)
    if manifest.get("partial") and not job.extraction.allow_partial:
        raise _another_run(job, "it was built with --allow-partial")
    listed = shard_files.files_of(job.output, manifest["shards"])
    damage = shard_files.first_damage(listed if read_shards else shard_files.not_as_listed(job.output, listed))
    if damage is None:
        job.log.clear(STAGED)  # in case its last launch was cut short before it could
        return True
    if job.earlier and any(source.kind != "corpus" for source in job.inputs):
        remedy = "copy it again, or give the corpus as --previous to a new output"
        raise InputError(f"{damage.fault}, and cannot be made again, as an earlier release read its input; {remedy}")
    recorded = set(job.log.names(commit.PHASE)) >= {shard["name"] for shard in manifest["shards"]}
    if not (run and recorded) or _run_difference(run, job):
        remedy = f"it cannot be made again without the first run's {WORK} folder, --previous and --shard-size"
        raise InputError(f"{damage.fault}, and {remedy}; copy it again, or pass --overwrite")
    log.warning("%s, so it is made again", damage.fault)
    return False


def _clear(job: Job) -> None:
    """Remove only what pivotqa wrote. The manifest goes first, so that a kill leaves no corpus with holes."""
    for name in (MANIFEST, REPORT, DATA_CARD):
        files.remove_file(f"{job.output}/{name}")
    for table in TABLES:
        own = filter(_OWN_FILE.fullmatch, files.list_names(f"{job.output}/{table}"))
        parallel.thread_map(files.remove_file, (f"{job.output}/{table}/{name}" for name in own))
    for name in set(files.list_names(f"{job.output}/{WORK}")) - {RUN}:
        job.log.clear(name)
