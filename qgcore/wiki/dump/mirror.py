"""Wikimedia's dump site: the newest complete dump of a wiki, and copying its files against their checksums."""

import json
import re
from dataclasses import dataclass
from typing import Any

from qgcore.errors import InputError, StoreError
from qgcore.storage import downloads
from qgcore.wiki.dump.index import has_index_name

MIRROR = "https://dumps.wikimedia.org"

_JOB = "articlesmultistreamdump"
_DATE_LINK = re.compile(r'href="(?:\./)?(\d{8})/?"')


@dataclass(frozen=True)
class DumpFile:
    url: str
    size: int
    sha1: str


def newest_dump(mirror: str, wiki: str) -> tuple[str, list[DumpFile]]:
    """The date and the files of the newest dump whose articles are all there."""
    site = f"{mirror.rstrip('/')}/{wiki}"
    for date in sorted(set(_DATE_LINK.findall(downloads.read_page(f"{site}/") or "")), reverse=True):
        job = _articles_job(f"{site}/{date}/dumpstatus.json")
        listed = {name: file for name, file in job.get("files", {}).items() if not has_index_name(name)}
        if job.get("status") == "done" and listed and all("sha1" in file for file in listed.values()):
            names = sorted(listed, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
            return date, [DumpFile(f"{site}/{date}/{n}", listed[n]["size"], listed[n]["sha1"]) for n in names]
    raise InputError(f"{site}/: lists no complete dump; check the wiki's name, such as enwiki, and the mirror")


def copy(file: DumpFile, target: str) -> None:
    downloads.copy(file.url, target, "sha1", file.sha1)


def _articles_job(url: str) -> dict[str, Any]:
    """Empty if the dump has no status yet."""
    try:
        page = downloads.read_page(url)
        return {} if page is None else json.loads(page).get("jobs", {}).get(_JOB, {})
    except (json.JSONDecodeError, UnicodeError, AttributeError) as error:  # such as a proxy's page of apology
        raise StoreError(f"{url}: the mirror sent no dump's status; try later, or check the mirror") from error
