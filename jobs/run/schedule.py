"""From a config to its corpus job. A scheduled one takes the newest complete dump, and builds on the last corpus."""

import posixpath
from dataclasses import replace
from datetime import UTC, date, datetime

from jobs.run.config import RunConfig, Schedule
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import Job, prepare
from qgcore.corpus.manifest import is_finished, read_manifest
from qgcore.errors import InputError, PivotQAError
from qgcore.progress import log
from qgcore.storage import files, web_requests
from qgcore.wiki.dump.mirror import MIRROR, Dump, Mirror, dates_in

USUAL_MAX_AGE_DAYS = 60  # a month's dump has then been missed

_MONTH_DAYS = 31


def job_of(config: RunConfig, *, overwrite: bool = False) -> Job:
    output, settings = files.absolute(config.output), (config.extraction, config.generation)
    if config.schedule is None:
        return prepare(config.inputs, f"{output}/corpus", *settings, config.checks, overwrite=overwrite)
    dump = choose_dump(config.schedule, output, overwrite=overwrite)
    copies = [f"{output}/dumps/{dump.date:%Y%m%d}/{posixpath.basename(file.url)}" for file in dump.files]
    latest = config.checks.latest or f"{output}/latest.json"
    checks = replace(config.checks, latest=latest, previous=config.checks.previous or latest)
    return prepare(copies, f"{output}/{dump.date:%Y%m%d}", *settings, checks, dump.files, overwrite=overwrite)


def choose_dump(schedule: Schedule, output: str, *, overwrite: bool = False) -> Dump:
    """The mirror's, unless the output holds a later one, or that date in the other layout. One too old is refused."""
    web_requests.set_contact(schedule.contact)
    mirror = Mirror(schedule.mirror, schedule.wiki)
    dump, held = _preferred(mirror, schedule.max_age_days), _newest_begun(mirror, output)
    if held and held.date == dump.date:
        dump = dump if overwrite or held.is_export == dump.is_export else held
    elif held and held.date > dump.date:
        dump = held
    if (age := _age_days(dump.date)) > (most := schedule.max_age_days or USUAL_MAX_AGE_DAYS):
        fault = f"{mirror.url}: its newest complete dump of {mirror.wiki}, of {dump.date}, is {age} days old"
        if schedule.max_age_days or mirror.url.rstrip("/") == MIRROR:  # another mirror may be an archive
            raise PivotQAError(f"{fault}, over max_age_days ({most}); check the mirror, or raise the limit")
        log.warning("%s; set schedule.max_age_days to have such a run fail", fault)
    return dump


def _preferred(mirror: Mirror, max_age_days: int | None) -> Dump:
    """An export, unless the mirror has stopped getting them and still gets multistream dumps."""
    export, multistream = mirror.newest_export(), mirror.newest_multistream()
    if export and multistream and multistream.date > export.date:
        is_too_old = _age_days(export.date) > (max_age_days or float("inf"))
        return multistream if is_too_old or (multistream.date - export.date).days > _MONTH_DAYS else export
    if not (dump := export or multistream):
        places = f"{mirror.folder(exports=True)} or {mirror.folder(exports=False)}"
        raise InputError(f"{places}: lists no complete dump; check the wiki's name, such as enwiki, and the mirror")
    return dump


def _newest_begun(mirror: Mirror, output: str) -> Dump | None:
    """As its run recorded it, since the mirror may no longer list it."""
    for day in dates_in(output):
        folder = f"{output}/{day:%Y%m%d}"
        run = CommitLog(folder).read_run() or (read_manifest(folder) if is_finished(folder) else {})
        stamps = {posixpath.basename(source["url"]): source["stamp"] for source in run.get("inputs", ())}
        if stamps and all(name.startswith(mirror.wiki) and stamp.startswith("SHA-") for name, stamp in stamps.items()):
            return mirror.dump(day, stamps)
    return None


def _age_days(day: date) -> int:
    return (datetime.now(UTC).date() - day).days
