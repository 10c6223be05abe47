"""From a config to its corpus job. A scheduled one takes the newest complete dump, and builds on the last corpus."""

import posixpath
from dataclasses import replace

from jobs.run.config import RunConfig
from qgcore.build.job import Job, prepare
from qgcore.storage import files
from qgcore.wiki.dump.mirror import newest_dump


def job_of(config: RunConfig, *, overwrite: bool = False) -> Job:
    output, settings = files.absolute(config.output), (config.extraction, config.generation)
    if config.schedule is None:
        return prepare(config.inputs, f"{output}/corpus", *settings, config.guards, overwrite=overwrite)
    date, dump = newest_dump(config.schedule.mirror, config.schedule.wiki)
    copies = [f"{output}/dumps/{date}/{posixpath.basename(file.url)}" for file in dump]
    latest = config.guards.latest or f"{output}/latest.json"
    guards = replace(config.guards, latest=latest, previous=config.guards.previous or latest)
    return prepare(copies, f"{output}/{date}", *settings, guards, dump, overwrite=overwrite)
