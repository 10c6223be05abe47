"""Claiming an output folder for a job: a new run, a resumed one, a finished one, or a refusal.

The folder's run record holds a token that every commit is checked against, so a run that has been overwritten can add
nothing to the one that took its place. A run that replaces another's corpus keeps its shards staged, and
`phases.finish` swaps them in once they are all there.
"""

import json
import uuid
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from qgcore.build import activity, identity
from qgcore.build.commit_log import RUN, SALVAGED, SHARDS, STAGED, Commit, CommitLog, Run
from qgcore.build.job import Job
from qgcore.build.phases import commit
from qgcore.build.phases.finish import has_finished
from qgcore.build.previous import open_previous
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import DATA_CARD, FORMAT_VERSION, MANIFEST, REPORT, TABLES, WORK, is_finished, read_manifest
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.pairs.server import session, tokens
from qgcore.progress import log
from qgcore.storage import files, formats, parallel

_MODEL_SUFFIXES = (".safetensors", ".checkpoint")
_EXPERIMENT_RESULTS = "results.json"


class Claim(NamedTuple):
    """A job that holds its folder, and whether its corpus is already there."""

    job: Job  # with the run's token, and its inputs' checksums
    finished: bool


class _Action(Enum):
    """What a launch does with its folder."""

    START = auto()  # it holds no run
    RESUME = auto()  # it holds this job, unfinished
    CHECK = auto()  # it holds this job, finished
    RETRY = auto()  # its run stopped on bad input before it made a shard
    SALVAGE = auto()  # it holds this job, unfinished, as another release ran it
    OVERWRITE = auto()


def claim(job: Job, splits: int, *, overwrite: bool, read_shards: bool = True) -> Claim:
    """Make the folder ready for the job's graph. Without `read_shards`, a finished corpus is checked by its sizes."""
    job = identity.with_checksums(job)
    action, run = _choose_action(job, overwrite=overwrite)
    if action is _Action.START:
        new_run = files.json_bytes(_new_run(job, splits, uuid.uuid4().hex))
        run = json.loads(files.write_once(job.log.url(RUN), new_run))
        difference = _run_difference(run, job)  # another launch may have come first
        if difference:
            raise _another_run_error(job, difference)
    elif action is _Action.CHECK:
        if run:
            job = replace(job, token=run["token"], replaces=_is_replacing(run, job.output))
        if not _needs_repair(job, run, read_shards):
            return Claim(job, finished=True)
        files.remove_file(f"{job.output}/{MANIFEST}")
    elif action is not _Action.RESUME:
        run = _take_over(job, splits, action, run)

    assert run
    job = replace(job, token=run["token"], replaces=run["replaces"])
    if run["salvaged"]:
        job = replace(job, salvaged=open_previous(job.log.url(SALVAGED), job.recipe()))
    activity.forget_last_launch(job.log)
    return Claim(job, finished=False)


def require_claimable(job: Job) -> None:
    """Refuse a folder that holds something else, as `claim` would, and write nothing."""
    _choose_action(identity.with_checksums(job), overwrite=False)


def _choose_action(job: Job, *, overwrite: bool) -> tuple[_Action, Run | None]:
    """Decide what a launch does with what its folder holds, and return the folder's run record with that."""
    # In this order, since a run that starts meanwhile writes its record before any other file.
    unrelated = _unrelated_content(job.output)
    finished = is_finished(job.output)
    run = job.log.read_run()
    if run is None:
        if finished:
            _require_own_manifest(job.output)
        elif unrelated:
            raise InputError(f"{job.output}: holds {unrelated}; choose another output")
        else:
            return _Action.START, None

    if overwrite:
        return (_Action.RESUME if _is_own_replacement(run, job) else _Action.OVERWRITE), run
    if finished:
        return _action_for_finished(job, run), run
    assert run
    return _action_for_unfinished(job, run), run


def _action_for_finished(job: Job, run: Run | None) -> _Action:
    """Check a finished corpus that is this job's, or go on replacing one that is not. Refuse any other."""
    manifest = read_manifest(job.output)
    difference = identity.difference(manifest, job)
    if not difference and manifest["partial"] and not job.extraction.allow_partial:
        difference = "it was built with --allow-partial"
    if not difference:
        return _Action.CHECK
    if _is_own_replacement(run, job):
        return _Action.RESUME
    raise _another_run_error(job, difference)


def _action_for_unfinished(job: Job, run: Run) -> _Action:
    """Resume or salvage an unfinished run of this job, or replace one that bad input stopped. Refuse any other."""
    if _can_continue(run, job):
        return _Action.RESUME
    difference = identity.settings_difference(run, job)
    if not difference and not _is_compatible(run, job) and identity.shares_an_input(run, job):
        return _Action.SALVAGE
    stopped = CommitLog(job.output, run["token"])
    failure = activity.read_failure(stopped)
    if failure and failure.is_bad_input and not stopped.names(SHARDS):
        return _Action.RETRY
    raise _another_run_error(job, _run_difference(run, job) or "another release began it")


def _is_own_replacement(run: Run | None, job: Job) -> bool:
    """Tell whether a run is this job's own --overwrite, which was cut short."""
    return run is not None and _can_continue(run, job) and _is_replacing(run, job.output)


def _unrelated_content(folder: str) -> str | None:
    """Describe what a folder holds that a new corpus would replace, or should not be mixed with."""
    for name in files.list_names(folder):
        if name in (REPORT, DATA_CARD):
            return f"a {name} that is not pivotqa's"
        if name in TABLES and files.list_names(f"{folder}/{name}"):
            return f"a {name} folder that is not pivotqa's"
        if name.endswith(_MODEL_SUFFIXES):
            return f"a model ({name})"
        if name == _EXPERIMENT_RESULTS:
            return f"an experiment ({name})"
    return None


def _require_own_manifest(folder: str) -> None:
    """Refuse a folder whose manifest.json is another tool's, or a newer release's."""
    try:
        read_manifest(folder)
    except InputError as error:
        raise InputError(
            f"{folder}: holds a {MANIFEST} that this release cannot read; choose another output"
        ) from error


def _is_replacing(run: Run, folder: str) -> bool:
    """Tell whether a run set out to replace a corpus, and has not yet written its own manifest."""
    return run["replaces"] and not has_finished(CommitLog(folder, run["token"]))


def _can_continue(run: Run, job: Job) -> bool:
    """Tell whether a run asked for the same as a job, and today's code can continue it."""
    return not _run_difference(run, job) and _is_compatible(run, job)


def _is_compatible(run: Run, job: Job) -> bool:
    """Tell whether today's code would make the same records as a run has made, and still has all that they name."""
    return identity.is_same_release(run, job) and (not run["salvaged"] or is_finished(job.log.url(SALVAGED)))


def _work_settings(job: Job) -> dict[str, Any]:
    """List what unfinished work must agree on, though it does not decide a corpus's rows."""
    return {"shard_size": job.extraction.shard_size, "previous": job.previous and job.previous.stamp}


def _run_difference(run: Run, job: Job) -> str | None:
    wanted = _work_settings(job)
    return identity.difference(run, job) or formats.first_difference({key: run.get(key) for key in wanted}, wanted)


def _another_run_error(job: Job, difference: str) -> InputError:
    return InputError(f"{job.output}: holds another run ({difference}); choose another output, or pass --overwrite")


def _new_run(job: Job, splits: int, token: str, *, replaces: bool = False, salvaged: bool = False) -> Run:
    """Build the run record, which names the job that holds a folder."""
    return {
        "format_version": FORMAT_VERSION,
        "token": token,
        **job.identity(),
        "splits": splits,
        **_work_settings(job),
        "replaces": replaces,
        "salvaged": salvaged,
    }


def _needs_repair(job: Job, run: Run | None, read_shards: bool) -> bool:
    """Tell whether a finished corpus has a damaged shard that the job can make again. Other damage is refused."""
    manifest = read_manifest(job.output)
    listed = shard_files.files_of(job.output, manifest["shards"])
    damage = shard_files.first_damage(listed if read_shards else shard_files.not_as_listed(job.output, listed))
    own_run = None if job.replaces else run  # the folder's run may be one that is replacing this corpus
    if damage is None:
        if own_run:  # its last launch may have been cut short before it could tidy up
            job.log.clear(STAGED)
        return False
    if own_run and not _is_compatible(own_run, job):
        remedy = "copy it again, or give the corpus as --previous to a new output"
        raise InputError(f"{damage.fault}, and cannot be made again, as an earlier release began the corpus; {remedy}")
    has_records = set(job.log.names(SHARDS)) >= {shard["name"] for shard in manifest["shards"]}
    if not (own_run and has_records) or _run_difference(own_run, job):
        cause = f"it cannot be made again without the first run's {WORK} folder, --previous and --shard-size"
        raise InputError(f"{damage.fault}, and {cause}; copy it again, or pass --overwrite")
    log.warning("%s, so it is made again", damage.fault)
    return True


def _take_over(job: Job, splits: int, action: _Action, old_run: Run | None) -> Run:
    """Start a new run in a folder that holds another. No file of a finished corpus is touched."""
    if action is _Action.OVERWRITE:
        token = uuid.uuid4().hex
        if not is_finished(job.output):  # they are left over, and describe no corpus
            for name in (REPORT, DATA_CARD):
                files.remove_file(f"{job.output}/{name}")
    else:  # launches that take over at once with the same job agree on the token
        token = formats.digest([old_run and old_run["token"], job.identity()])

    salvaged = bool(old_run and action is _Action.SALVAGE and job.can_write and _salvage(job, old_run))
    if action is not _Action.RETRY:  # a retry keeps what was read from the files that have not changed
        kept = {RUN, SALVAGED} if salvaged else {RUN}
        if action is _Action.SALVAGE:  # it is the same job, and has paid for these
            kept |= {session.FOLDER, tokens.FOLDER}
        for name in set(files.list_names(f"{job.output}/{WORK}")) - kept:
            job.log.clear(name)
    replaces = is_finished(job.output) or any(files.list_names(f"{job.output}/{table}") for table in TABLES)
    run = _new_run(job, splits, token, replaces=replaces, salvaged=salvaged)
    files.write_json(job.log.url(RUN), run)
    return run


def _salvage(job: Job, run: Run) -> bool:
    """Move a run's committed shards into a corpus of their own, for the job to reuse. Tell whether there are any."""
    folder = job.log.url(SALVAGED)
    if is_finished(folder) and read_manifest(folder)["token"] == run["token"]:  # an earlier launch came this far
        return True
    stopped = CommitLog(job.output, run["token"])
    commits = list(filter(None, parallel.thread_map(lambda name: stopped.read(SHARDS, name), stopped.names(SHARDS))))
    if not commits:
        return False

    def move(record: Commit) -> None:
        for file in record["files"].values():
            path = file["entry"]["path"]
            # Until a replacing run has finished, the tables' folders hold the corpus that it replaces.
            for source in [stopped.url(file["staged"]), *([] if run["replaces"] else [f"{job.output}/{path}"])]:
                with suppress(FileNotFoundError):  # a lost file shows as damage, and its paragraphs are made again
                    files.move_once(source, f"{folder}/{path}")

    parallel.thread_map(move, commits)
    counters = Counters()
    for record in commits:
        counters.merge(record)
    counts = counters.to_json()["counts"]
    manifest = {
        **run,
        "format_version": FORMAT_VERSION,
        "previous": None,
        "counts": counts | {"pairs": {"kept": 0, **counts.get("pairs", {})}},
        "shards": list(map(commit.entry_of, commits)),
    }
    files.write_json(f"{folder}/{MANIFEST}", manifest)
    log.warning("%s: another release began this run; its %d finished shards are reused", job.output, len(commits))
    return True
