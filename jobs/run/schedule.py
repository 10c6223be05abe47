"""From a config to its corpus job. A scheduled one takes the newest complete dump, and builds on the last corpus."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

from jobs.run.config import RunConfig, Schedule
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import Job, prepare
from qgcore.corpus.manifest import is_finished, read_manifest
from qgcore.errors import InputError, PivotQAError
from qgcore.progress import log
from qgcore.storage import files, web
from qgcore.storage.locations import base_name
from qgcore.wiki.dump.mirror import MIRROR, Dump, DumpFile, Mirror, dates_in

DEFAULT_MAX_AGE_DAYS = 60  # a month's dump has then been missed

_MONTH_DAYS = 31


def job_of(config: RunConfig, *, overwrite: bool = False) -> Job:
    """Build a config's corpus job. With a schedule, it reuses the corpus that latest.json points to, and moves that."""
    output = files.absolute(config.output)
    inputs: Sequence[str] = config.inputs
    folder = f"{output}/corpus"
    checks = config.checks
    downloads: Sequence[DumpFile] = ()
    if config.schedule:
        dump = choose_dump(config.schedule, output, overwrite=overwrite)
        downloads = dump.files
        inputs = [f"{output}/dumps/{dump.date:%Y%m%d}/{base_name(file.url)}" for file in dump.files]
        folder = f"{output}/{dump.date:%Y%m%d}"
        latest = checks.latest or f"{output}/latest.json"
        checks = replace(checks, latest=latest, previous=checks.previous or latest)
    job = prepare(inputs, folder, config.extraction, config.generation, checks, downloads, overwrite=overwrite)
    return replace(job, report_gold=config.gold)


def choose_dump(schedule: Schedule, output: str, *, overwrite: bool = False) -> Dump:
    """Choose the mirror's newest dump, unless the output holds a later one, or that date in the other layout.

    A dump that is too old is refused.
    """
    web.set_contact(schedule.contact, mirror=schedule.mirror)
    mirror = Mirror(schedule.mirror, schedule.wiki)
    dump = _newest_published(mirror, schedule.max_age_days)
    begun = _newest_begun(mirror, output)
    if begun:
        is_other_layout = begun.date == dump.date and begun.is_export != dump.is_export
        if begun.date > dump.date or (is_other_layout and not overwrite):
            dump = begun

    age = _age_days(dump.date)
    max_age = schedule.max_age_days or DEFAULT_MAX_AGE_DAYS
    if age > max_age:
        fault = f"{mirror.url}: its newest complete dump of {mirror.wiki}, of {dump.date}, is {age} days old"
        if schedule.max_age_days or mirror.url.rstrip("/") == MIRROR:  # another mirror may be an archive
            raise PivotQAError(f"{fault}, over max_age_days ({max_age}); check the mirror, or raise the limit")
        log.warning("%s; set schedule.max_age_days to have such a run fail", fault)
    return dump


def _newest_published(mirror: Mirror, max_age_days: int | None) -> Dump:
    """Take the newest export, unless the mirror has stopped getting them and still gets multistream dumps."""
    export = mirror.newest_export()
    multistream = mirror.newest_multistream()
    if export and multistream and multistream.date > export.date:
        is_too_old = max_age_days is not None and _age_days(export.date) > max_age_days
        return multistream if is_too_old or (multistream.date - export.date).days > _MONTH_DAYS else export
    dump = export or multistream
    if not dump:
        folders = f"{mirror.folder(exports=True)} or {mirror.folder(exports=False)}"
        raise InputError(f"{folders}: lists no complete dump; check the wiki's name, such as enwiki, and the mirror")
    return dump


def _newest_begun(mirror: Mirror, output: str) -> Dump | None:
    """Find the newest dump that the output has a run of, as that run recorded it: the mirror may no longer list it."""
    for day in dates_in(output):
        folder = f"{output}/{day:%Y%m%d}"
        record = CommitLog(folder).read_run() or (read_manifest(folder) if is_finished(folder) else {})
        stamps = {base_name(source["url"]): source["stamp"] for source in record.get("inputs", ())}
        if stamps and all(name.startswith(mirror.wiki) and stamp.startswith("SHA-") for name, stamp in stamps.items()):
            return mirror.dump(day, stamps)
    return None


def _age_days(day: date) -> int:
    return (datetime.now(UTC).date() - day).days
